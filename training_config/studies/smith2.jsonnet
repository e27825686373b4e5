// Does exact match help Smith's BiDAF on SQuAD 2.0? Two of the paper's rows, on a budget for a CPU:
// ten runs of about 25 minutes of one core. docs/results/findings.md says how they differ from the paper's.
//
//   qafeatures download squad2 && qafeatures setup --vectors
//   qafeatures split data/dev-v2.0.json -o data/squad2
//   qafeatures study training_config/studies/smith2.jsonnet -s results/smith2
//
// The budget and learning_at come from a pilot of the baseline, with a seed that the study does not
// use, and no held-out set. After a change to the recipe, run it again:
//
//   qafeatures study training_config/studies/smith2.jsonnet -s runs/smith2-pilot \
//     -o '{"seeds": [100], "only": ["baseline"], "held_out.test": null}'
local features = import '../lib/features.libsonnet';
local one_epoch = import '../lib/one_epoch.libsonnet';

{
  description: "Smith's baseline and exact match on SQuAD 2.0, on a budget for a CPU.",
  base: (import '../lib/bidaf.libsonnet') + one_epoch + (import '../lib/cpu_study.libsonnet') + {
    train_data_path: 'data/train-v2.0.json',
    validation_data_path: 'data/squad2/dev.json',
    validation_dataset_reader+: { max_instances: 2000 },  // about half of them have an answer
    model+: {
      text_field_embedder+: { hidden_size: 48, dropout: 0.1 },
      dropout: 0.1,
      windows+: { max_training_tokens: 112 },
    },
    trainer+: {
      num_epochs: 2,
      optimizer+: { lr: 0.006 },
      validate_every: 20000,
      // The best F1 may be that of early weights which always abstain.
      validation_metric: '-loss',
    },
  },
  variants: { exact_match: features.exact_match() },
  held_out: { test: 'data/squad2/test.json' },
  seeds: 5,
  choose_threshold: true,
  learning_at: 40000,  // where the pilot still climbs steeply
}
