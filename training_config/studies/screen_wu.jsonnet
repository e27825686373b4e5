// Does the screen foretell training on Wu et al.'s network too? The first two rows are those of
// wu_short.jsonnet, whose records it reuses.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/screen_wu.jsonnet -s results/screen_wu
local features = import '../lib/features.libsonnet';
local wu = import 'wu_short.jsonnet';

{
  description: "Wu et al.'s network after 30,000 questions of SQuAD 1.1, with one feature at a time.",
  base: wu.base,
  baseline: 'no_features',
  variants: [{ name: 'binary_match', change: features.exact_match(question_value=1) }] + [
    { name: name, change: features.built_in(name) }
    for name in ['bigram_match', 'match_closeness', 'number_fit']
  ],
  held_out: wu.held_out,
  seeds: 1,  // they vary by about half a point here
}
