// Does it help to mark the sentence that best overlaps the question? docs/tutorials/worked-study.md explains
// this file and reads its report.
//
//   qafeatures download squad1 squad2 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures split data/dev-v2.0.json -o data/squad2
//   qafeatures study training_config/studies/sentence.jsonnet -s runs/sentence
local features = import '../lib/features.libsonnet';

{
  description: 'A BiDAF of hidden size 24 on samples of SQuAD 1.1, with the best sentence marked.',
  base: (import 'slice.jsonnet').base + {
    dataset_reader+: { tokenizer: 'blank:en', max_instances: null },
    trainer+: { validate_every: 1600 },
  },
  features: [{ name: 'sentence', change: features.best_sentence(), control: features.shuffled(self.change) }],

  held_out: { squad1: 'data/squad1/test.json', squad2: 'data/squad2/test.json' },
  primary: 'squad1',
  sizes: [512, 2048],
  tune: { 'trainer.optimizer.lr': [0.003, 0.01] },
  learning_at: 1600,
  seeds: 3,

  labels: {
    baseline: 'BiDAF',
    sentence: '+ best sentence',
    sentence_shuffled: '+ shuffled control',
    validation: 'a part of SQuAD 1.1 dev',
    squad1: 'SQuAD 1.1',
    squad2: 'SQuAD 2.0',
  },
}
