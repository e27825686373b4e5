// Trains squad1 on with a distractor beside each passage, under one softmax. Its own earlier
// probabilities teach it, so that it keeps what it knew. docs/reference/readers.md has the commands.
(import 'squad1.jsonnet') + {
  fine_tune_from: 'squad1',
  train_data_path: 'data/self-taught/train.json',
  data_loader+: { type: 'distractors', batch_size: 32 },
  model+: { teacher+: { weight: 0.8 }, windows+: { max_training_tokens: 127 } },
  trainer+: {
    num_epochs: 1,
    optimizer+: { lr: 0.0006 },
    learning_rate_scheduler+: { warmup_steps: 20 },
  },
}
