// The first half of training the second stage of squad1-plus and squad2-plus. A MiniLM reads one
// sentence for each question, which is quick, with tinyroberta as its teacher. It stops with the
// rate still high. docs/reference/readers.md has the whole recipe.
(import '../encoder.jsonnet') + {
  train_data_path: 'data/excerpts/sentences.json',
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
    num_epochs: 1,
    num_gradient_accumulation_steps: 2,
    optimizer+: { lr: 0.0002, new_lr: 0.001, betas: [0.9, 0.98], weight_decay: 0.01 },
    learning_rate_scheduler: { type: 'polynomial_decay', warmup_steps: 150, end_learning_rate: 0.0001 },
  },
}
