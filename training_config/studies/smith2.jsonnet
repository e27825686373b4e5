// Does exact match help Smith's BiDAF on SQuAD 2.0? Two of the paper's rows, on a budget for a CPU.
//
//   qafeatures download squad2 && qafeatures setup --vectors
//   qafeatures split data/dev-v2.0.json -o data/squad2
//
// THE BUDGET AWAITS A PILOT, WHICH HAS NOT RUN: num_epochs and learning_at are placeholders. The
// pilot trains the baseline with a seed that the study does not use, and reads no held-out set:
//
//   qafeatures study training_config/studies/smith2.jsonnet -s runs/smith2-pilot \
//     -o '{"seeds": [100], "only": ["baseline"], "held_out.test": null}'
//
// Take the epochs that get it well clear of always abstaining within about 90 minutes of one core.
// If none do, the verdict concerns early training only. Take learning_at from where its answerable
// F1 still climbs steeply. Write both here, and change nothing once the study has started:
//
//   qafeatures study training_config/studies/smith2.jsonnet -s results/smith2
//
// Unlike the paper, this has spaCy's vectors for GloVe's, Muon at batch 32 for Adadelta at 64, a few
// epochs for 30, and training on 112 tokens of each passage. It keeps the weights with the best loss,
// not F1, and chooses each run's no-answer threshold.
local features = import '../lib/features.libsonnet';
local one_epoch = import '../lib/one_epoch.libsonnet';

{
  description: "Smith's baseline and exact match on SQuAD 2.0, on a budget for a CPU.",
  base: (import '../lib/bidaf.libsonnet') + one_epoch + (import '../lib/cpu_study.libsonnet') + {
    train_data_path: 'data/train-v2.0.json',
    validation_data_path: 'data/squad2/dev.json',
    validation_dataset_reader+: { max_instances: 2000 },  // about half of them have an answer
    model+: { windows+: { max_training_tokens: 112 } },
    trainer+: {
      num_epochs: 3,
      validate_every: 20000,
      // The best F1 may be that of early weights which always abstain.
      validation_metric: '-loss',
    },
  },
  variants: { exact_match: features.exact_match() },
  held_out: { test: 'data/squad2/test.json' },
  seeds: 5,
  choose_threshold: true,
  learning_at: 40000,
}
