// Does the set that the screen chose beat Wu et al.'s own two features? It was chosen for their
// network with no features, on the selection articles. The `wu` row reuses wu_short.jsonnet's records.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/screen_set.jsonnet -s results/screen_set
local features = import '../lib/features.libsonnet';
local wu = import 'wu_short.jsonnet';

local chosen = ['unique_match', 'content_match', 'entity_fit', 'focus_match'];

{
  description: "Wu et al.'s network after 30,000 questions of SQuAD 1.1: their features, or the screen's.",
  base: wu.base + features.exact_match(question_value=1) + features.weighted_match(question_value=1),
  baseline: 'wu',
  variants: { chosen_set: std.foldl(function(config, name) config + features.built_in(name), chosen, wu.base) },
  held_out: wu.held_out,
  seeds: 3,
}
