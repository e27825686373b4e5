// The shipped reader squad2: the same trunk, trained on with unanswerable questions too.
// docs/reference/readers.md has the whole recipe.
(import 'squad1.jsonnet') + {
  train_data_path: 'data/taught/train-v2.0.json',
  validation_data_path: 'data/squad2/dev.json',
  // The trunk has seen the answerable questions seven times, so a quarter of them can go.
  dataset_reader+: { filters: { answerable_per_unanswerable: 1.5, same_passages_first: true } },
  model+: {
    teacher+: { weight: 0.3 },  // it knows nothing of abstaining
    no_answer_threshold: 0.5,
    windows+: { max_training_tokens: 143 },
  },
  trainer+: { num_epochs: 3 },
}
