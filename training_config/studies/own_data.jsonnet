// Which features help on your own questions? No question is left out for its length.
// docs/tasks/own-data.md shows how to point this at your files and at pretrained vectors.
//
//   qafeatures study training_config/studies/own_data.jsonnet -s runs/my-study
local features = import '../lib/features.libsonnet';
local small = import '../lib/small.libsonnet';

{
  description: 'A small BiDAF that reads whole passages through windows, with one feature at a time.',
  base: small + {
    dataset_reader+: { tokenizer: 'blank:en', filters: {} },
    // A word that is seen once is "unknown", so the model learns to read unseen words.
    vocabulary: { min_count: { tokens: 2 } },
    data_loader+: { batch_size: 16 },
    model+: {
      windows: { size: 400, overlap: 128, max_training_tokens: 1200 },
      decoder+: { max_answer_tokens: 60 },
    },
  },
  variants: {
    uncased_match: features.uncased_match(),
    term_frequency: features.term_frequency(),
  },
  seeds: [1, 2, 3],
  held_out: { test: 'sample_data/test.json' },
}
