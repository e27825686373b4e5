// Do match features still help a pretrained encoder? One of the two was trained to embed
// sentences, and the other to match a query with a passage. Both have the same six layers.
//
//   qafeatures download squad1
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures split data/squad1/dev.json -o data/squad1/selection --by passage --shares 17 83
//   qafeatures split data/squad1/test.json -o data/squad1/judged --by passage --shares 73.5 26.5
//   qafeatures study training_config/studies/encoder.jsonnet -s results/encoder
local features = import '../lib/features.libsonnet';

local flags = features.uncased_match() + features.lemma_match();
local ms_marco = { 'model.encoder.name': 'cross-encoder/ms-marco-MiniLM-L6-v2' };

{
  description: 'Two pretrained encoders, each with and without the uncased and lemma match flags.',
  base: (import '../encoder.jsonnet') + {
    validation_data_path: 'data/squad1/selection/dev.json',  // 508 questions on 16 articles
    model+: {
      encoder+: { name: 'sentence-transformers/all-MiniLM-L6-v2' },
      windows+: { max_training_tokens: 112 },  // for speed; passages are scored whole
      null_token: false,
      scoring: 'squad',
    },
  },
  held_out: { test: 'data/squad1/judged/test.json' },  // 2,022 on the other 32
  sizes: [256, 1024],
  min_updates: 96,  // six passes over the smaller size; the larger gets three, in 192 steps
  seeds: 8,

  baseline: 'all_minilm',
  variants: [
    { name: 'all_minilm_flags', change: flags },
    { name: 'ms_marco', change: ms_marco },
    { name: 'ms_marco_flags', change: [ms_marco, flags], reference: 'ms_marco' },
  ],
}
