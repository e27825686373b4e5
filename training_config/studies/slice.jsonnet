// Exact match and its shuffled control, for a small BiDAF on a slice of SQuAD 1.1. About ten minutes.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/slice.jsonnet -s runs/slice
local features = import '../lib/features.libsonnet';

{
  description: 'A BiDAF of hidden size 24 after 3,200 questions of SQuAD 1.1.',
  base: (import '../lib/bidaf.libsonnet') + (import '../lib/one_epoch.libsonnet') + {
    validation_data_path: 'data/squad1/dev.json',
    dataset_reader+: { max_instances: 3200 },
    validation_dataset_reader+: { max_instances: 200 },
    data_loader+: { batch_size: 16 },
    model+: {
      num_modeling_layers: 1,
      text_field_embedder+: {
        hidden_size: 24,
        token_embedders+: { tokens+: { pretrained_file: 'spacy:en_core_web_lg', max_words: 50000 } },
      },
    },
    trainer+: {
      validate_every: 800,
      optimizer: { type: 'fused_adam', lr: 0.01, betas: [0.9, 0.98] },
      learning_rate_scheduler+: { warmup_steps: 10 },
    },
  },
  features: [{ name: 'exact_match', change: features.exact_match(), control: features.shuffled(self.change) }],
  held_out: { test: 'data/squad1/test.json' },
}
