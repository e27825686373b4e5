// Add this to a trained run's config.json to go on training that model on other data.
{
  // A pretrained encoder keeps its own windows and its much lower rates.
  local encoder = self.model.type == 'encoder_reader',

  // Windows take the place of the papers' length filters, so every question is used.
  dataset_reader+: { filters: {}, max_instances: null },
  validation_dataset_reader+: { max_instances: null },
  model+: {
    windows: (if encoder then super.windows else { size: 400, overlap: 128 }) + { max_training_tokens: 1200 },
    decoder+: { max_answer_tokens: 60 },
  },
  data_loader+: { batch_size: 16 },
  trainer+: {
    num_epochs: 5,
    // At 0.001, a few hundred questions make a trained reader forget much of what it knew.
    optimizer: if encoder then super.optimizer else { type: 'fused_adam', lr: 0.0002 },
    learning_rate_scheduler: if encoder then super.learning_rate_scheduler,
    validate_every: null,
  },
}
