// Does the screen foretell training? Twelve features of the library, each added to
// slice.jsonnet's base. docs/tasks/screening.md sets their trained gains beside their screened ones.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures split data/squad1/test.json -o data/squad1/judged --by passage --shares 73.5 26.5
//   qafeatures study training_config/studies/screen_slice.jsonnet -s results/screen_slice
local features = import '../lib/features.libsonnet';

// Fixed before any was screened, to take in every family of the library.
local names = [
  'exact_match', 'content_match', 'bigram_match', 'match_closeness', 'best_sentence',
  'parse_neighbour', 'under_matched_verb', 'entity_fit', 'new_name', 'noun_or_number', 'in_entity',
  'position',
];

{
  description: 'A BiDAF of hidden size 24 after 3,200 questions of SQuAD 1.1, with one feature at a time.',
  base: (import 'slice.jsonnet').base,
  features: [{ name: name, change: features.built_in(name) } for name in names],
  held_out: { test: 'data/squad1/judged/test.json' },
  seeds: 3,
}
