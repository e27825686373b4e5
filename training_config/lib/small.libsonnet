// A small BiDAF on the bundled sample, with no pretrained vectors and no features.
(import 'bidaf.libsonnet') + {
  train_data_path: 'sample_data/train.json',
  validation_data_path: 'sample_data/dev.json',
  // Rarer words are all "unknown", so the model learns to read words that it has never seen.
  vocabulary: { min_count: { tokens: 30 } },
  data_loader+: { batch_size: 32, padding_noise: 0.1 },
  model+: {
    text_field_embedder+: {
      token_embedders+: { tokens+: { pretrained_file: null, embedding_dim: 32 } },
      hidden_size: 40,
      dropout: 0.1,
      dropout_kind: 'tokens',
    },
    dropout: 0.1,
    num_highway_layers: 1,
    num_modeling_layers: 1,
  },
  trainer+: {
    num_epochs: 5,
    optimizer: { type: 'fused_adam', lr: 0.01, betas: [0.9, 0.98] },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 20 },
    validate_every: null,
  },
}
