// wu.jsonnet on a budget for two cores.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/wu_short.jsonnet -s results/wu
(import 'wu.jsonnet') + {
  description: "Wu et al.'s system at hidden size 100, after 30,000 questions of SQuAD 1.1.",
  base+: (import '../lib/one_epoch.libsonnet') + (import '../lib/cpu_study.libsonnet') + {
    dataset_reader+: { max_instances: 30000 },
    // The recorded runs computed the weighted match after dropout. `::` leaves the key out.
    model+: { hidden_size: 100, text_field_embedder+: { pair_features_before_dropout:: null } },
    trainer+: { validate_every: 3750 },
  },
  max_runs: 60,

  // One epoch never halves the rate, and these vectors ignore case.
  local untested = ['switch_schedule', 'switch_case'],
  local wu = [each.change for each in super.variants if each.name == 'wu'][0],
  variants: [each for each in super.variants if !std.member(untested, each.name)] + [
    { name: 'independent_ends', change: wu + [{ 'model.decoder.independent': true }], reference: 'wu' },
  ],
}
