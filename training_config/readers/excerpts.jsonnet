// The second stage of squad1-plus and squad2-plus: a MiniLM that learns on the few sentences that
// squad1 would choose, with tinyroberta as its teacher. docs/readers.md has the whole recipe.
(import '../encoder.jsonnet') + {
  train_data_path: 'data/excerpts/taught/train.json',
  validation_data_path: 'data/excerpts/dev.json',
  validation_dataset_reader+: { max_instances: 1000 },
  data_loader+: { batch_size: 16, padding_noise: 0.9 },
  model+: {
    encoder+: { dropout: 0 },  // too few passes to overfit
    teacher: { weight: 0.5, temperature: 2 },
    windows+: { max_training_tokens: 112 },
    no_answer_threshold: 1,
  },
  trainer+: {
    num_epochs: 2,
    num_gradient_accumulation_steps: 2,
    optimizer+: { lr: 0.00016, betas: [0.9, 0.98], weight_decay: 0.01 },
    learning_rate_scheduler+: { warmup_share: 0.03 },
    validate_every: 40000,
  },
}
