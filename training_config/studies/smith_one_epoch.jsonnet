// Smith's seven rows after one epoch of SQuAD 1.1.
//
//   qafeatures download squad1 && qafeatures setup --vectors --nltk
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/smith_one_epoch.jsonnet -s results/smith
(import 'smith.jsonnet') + {
  description: "Smith's seven rows after one epoch of SQuAD 1.1.",
  base+: (import '../lib/one_epoch.libsonnet') + (import '../lib/cpu_study.libsonnet') + {
    trainer+: { validate_every: 10000 },
  },
  held_out: { test: 'data/squad1/test.json' },
  max_runs: 45,
  learning_at: 10000,
  controls:: false,
}
