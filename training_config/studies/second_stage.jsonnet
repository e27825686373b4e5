// Do the match flags help the second stage of squad1-plus, which reads only a few sentences?
// docs/reference/readers.md has the commands that write the excerpts. The study decides how a
// shipped reader is made, so it is judged on Smith's 16 articles alone.
//
//   qafeatures study training_config/studies/second_stage.jsonnet -s results/second_stage
local features = import '../lib/features.libsonnet';

{
  description: 'The second stage on excerpts, with and without the exact, uncased and stem match flags.',
  base: (import '../readers/sentences.jsonnet') + {
    train_data_path: 'data/excerpts/train.json',
    dataset_reader+: { filters: { skip_unanswerable: true } },
    validation_dataset_reader+: { max_instances: 1500 },
    model+: { teacher: null },
    trainer+: {
      num_gradient_accumulation_steps: 1,
      optimizer+: { lr: 0.00016, new_lr: 0.002 },
      learning_rate_scheduler: { type: 'warm_up_and_decay', warmup_share: 0.1 },
    },
  },
  sizes: [2048],  // each run passes over them three times
  seeds: 2,
  variants: { flags: features.exact_match() + features.uncased_match() + features.stem_match() },
}
