// The shipped reader squad1: the trunk, trained on to the end with longer stretches of each passage.
//
//   allennlp train training_config/readers/squad1.jsonnet -s runs/squad1
(import 'trunk.jsonnet') + {
  fine_tune_from: 'runs/trunk/model.tar.gz',
  data_loader+: { batch_size: 48, padding_noise: 0.05 },
  model+: { windows+: { max_training_tokens: 175 } },
  trainer+: {
    num_epochs: 4,
    optimizer+: { lr: 0.003 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
  },
}
