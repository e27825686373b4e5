// The shipped reader squad2: the same trunk, trained on with unanswerable questions too.
//
//   qafeatures download squad2
//   qafeatures split data/dev-v2.0.json -o data/squad2
//   allennlp train training_config/readers/squad2.jsonnet -s runs/squad2
(import 'squad1.jsonnet') + {
  train_data_path: 'data/train-v2.0.json',
  validation_data_path: 'data/squad2/dev.json',
  model+: { no_answer_threshold: 0.5 },
  trainer+: { num_epochs: 3 },
}
