// The shipped reader squad1: the trunk, trained on to the end with longer stretches of each
// passage, and with DistilBERT as its teacher. docs/reference/readers.md has the whole recipe.
(import 'trunk.jsonnet') + {
  fine_tune_from: 'runs/trunk/model.tar.gz',
  train_data_path: 'data/taught/train-v1.1.json',
  data_loader+: { batch_size: 48, padding_noise: 0.05 },
  model+: {
    text_field_embedder+: { dropout: 0.2 },
    dropout: 0.12,
    teacher: { weight: 0.5, temperature: 2 },
    windows+: { max_training_tokens: 159 },
  },
  trainer+: {
    num_epochs: 4,
    optimizer+: { lr: 0.0025 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
  },
}
