// Fine-tunes a shipped reader on your own data. It needs `qafeatures setup --vectors`.
// For a model of your own, import its run's config.json, and name its model.tar.gz.
(import 'readers/squad1.jsonnet') + (import 'lib/fine_tune.libsonnet') + {
  fine_tune_from: 'squad1',  // or 'squad2', if some of your questions have no answer
  train_data_path: 'data/mine/train.json',
  validation_data_path: 'data/mine/dev.json',
  model+: { teacher: null, no_answer_threshold: 0.5 },
}
