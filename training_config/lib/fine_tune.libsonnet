// Add this to a trained run's config.json to go on training that model on other data.
{
  // Windows take the place of the papers' length filters, so every question is used.
  dataset_reader+: { filters: {}, max_instances: null },
  validation_dataset_reader+: { max_instances: null },
  model+: {
    windows: { size: 400, overlap: 128, max_training_tokens: 1200 },
    decoder+: { max_answer_tokens: 60 },
  },
  data_loader+: { batch_size: 16 },
  trainer+: {
    num_epochs: 5,
    optimizer: { type: 'fused_adam', lr: 0.001 },
    learning_rate_scheduler: null,
    validate_every: null,
  },
}
