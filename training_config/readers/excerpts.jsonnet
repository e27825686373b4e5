// The second stage of squad1-plus and squad2-plus, trained on to the end. Each question now has the
// sentences that squad1 finds hardest to tell apart. docs/reference/readers.md has the whole recipe.
(import 'sentences.jsonnet') + {
  fine_tune_from: 'runs/sentences/model.tar.gz',
  train_data_path: 'data/excerpts/taught.json',
  model+: { windows+: { max_training_tokens: 160 }, no_answer_threshold: 0.5 },
  trainer+: {
    optimizer+: { lr: 0.00011, new_lr: 0.0002 },
    learning_rate_scheduler: { type: 'warm_up_and_decay', warmup_share: 0.015 },
  },
}
