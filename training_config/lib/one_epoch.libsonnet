// A recipe for a single epoch of SQuAD 1.1, where the papers' optimisers have hardly started.
{
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/dev-v1.1.json',
  data_loader+: { batch_size: 32 },
  trainer+: {
    num_epochs: 1,
    validate_every: null,
    optimizer: { type: 'muon', lr: 0.004 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 100 },
  },
}
