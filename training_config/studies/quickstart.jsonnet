// Does exact match help? A small model on the bundled sample, which needs no download.
//
//   qafeatures study training_config/studies/quickstart.jsonnet -s runs/study
local features = import '../lib/features.libsonnet';

{
  description: 'A small BiDAF without pretrained vectors, with and without the exact-match flag.',
  base: (import '../lib/small.libsonnet') + { trainer+: { num_epochs: 3 } },
  variants: { exact_match: features.exact_match() },
  seeds: [1, 2, 3],
  held_out: { test: 'sample_data/test.json' },
}
