// Teaches best.jsonnet to abstain, by fine-tuning runs/best on SQuAD 2.0.
//
//   qafeatures download squad2
//   qafeatures split data/dev-v2.0.json -o data/squad2
(import 'best.jsonnet') + {
  fine_tune_from: 'runs/best/model.tar.gz',
  train_data_path: 'data/train-v2.0.json',
  validation_data_path: 'data/squad2/dev.json',
  // The official file's own ratio, so this thins only a file with fewer unanswerable questions.
  dataset_reader+: { filters+: { answerable_per_unanswerable: 2, same_passages_first: true } },
  trainer+: { num_epochs: 3, optimizer+: { lr: 0.002 } },
}
