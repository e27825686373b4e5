// Fine-tunes a trained model on your own data. Name the same run on both of its lines.
(import '../runs/quickstart/config.json') + (import 'lib/fine_tune.libsonnet') + {
  fine_tune_from: 'runs/quickstart/model.tar.gz',
  train_data_path: 'data/mine/train.json',
  validation_data_path: 'data/mine/dev.json',
}
