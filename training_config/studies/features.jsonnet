// DrQA's features in BiDAF, for one epoch of SQuAD 1.1. Features stand in for each other, so each
// is both added to none and left out of all.
//
//   qafeatures download squad1 glove
//   qafeatures split data/dev-v1.1.json -o data/squad1
local bidaf = import '../lib/bidaf.libsonnet';
local features = import '../lib/features.libsonnet';
local one_epoch = import '../lib/one_epoch.libsonnet';

{
  description: "DrQA's features, added one at a time and left out one at a time.",
  // Projecting keeps the model's width the same whatever the features, and has room for `aligned`.
  base: bidaf + one_epoch + features.fusion('project') + {
    validation_data_path: 'data/squad1/dev.json',
    trainer+: { validate_every: 10000 },
  },
  held_out: { test: 'data/squad1/test.json' },
  seeds: 'auto',
  max_runs: 100,
  learning_at: 10000,

  add_one: true,
  leave_one_out: true,
  features: [
    { name: 'exact_match', change: features.exact_match(), control: features.shuffled(self.change) },
    { name: 'uncased_match', change: features.uncased_match() },
    { name: 'lemma_match', change: features.lemma_match() },
    { name: 'pos', change: features.pos() },
    { name: 'entity', change: features.entity() },
    { name: 'term_frequency', change: features.term_frequency() },
    { name: 'aligned', change: features.aligned() },
  ],
}
