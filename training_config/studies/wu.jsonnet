// Where do Wu et al. fall behind FastQA? Each word-in-question feature is added to their network,
// and then each of their choices is turned into the authors', alone and all together.
//
//   qafeatures download squad1 glove
//   qafeatures split data/dev-v1.1.json -o data/squad1
local switches = import '../lib/fastqa_switches.libsonnet';
local features = import '../lib/features.libsonnet';

local binary = features.exact_match(question_value=1);
local weighted = features.weighted_match(question_value=1);
local wu = [binary, weighted];

{
  description: "Wu et al.'s system, its two features, and each way that it differs from FastQA.",
  base: (import '../lib/fastqa.libsonnet') + {
    validation_data_path: 'data/squad1/dev.json',
    model+: { text_field_embedder+: { pair_features_before_dropout: true } },
  },
  held_out: { test: 'data/squad1/test.json' },
  seeds: 'auto',
  max_runs: 70,

  baseline: 'no_features',
  variants: [
    { name: 'binary_match', change: binary },
    { name: 'weighted_match', change: weighted },
    { name: 'wu', change: wu },
  ] + [
    { name: 'switch_' + name, change: wu + [switches[name]], reference: 'wu' }
    for name in std.objectFields(switches)
  ] + [
    { name: 'weissenborn', change: wu + std.objectValues(switches), reference: 'wu' },
  ],
}
