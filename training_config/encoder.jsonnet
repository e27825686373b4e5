// Fine-tunes a pretrained encoder. Add features as to any config. See docs/tasks/encoders.md.
//
//   qafeatures download squad1
//   qafeatures split data/dev-v1.1.json -o data/squad1
(import 'lib/base.libsonnet') + {
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/squad1/dev.json',
  dataset_reader+: { tokenizer: 'blank:en' },  // for the words that features and answers go by
  // A CPU reads batches without padding, so lengths may be well mixed.
  data_loader+: { batch_size: 16, padding_noise: 0.3 },
  model+: {
    type: 'encoder_reader',
    encoder: {
      name: 'cross-encoder/ms-marco-MiniLM-L6-v2',  // on the Hugging Face hub, or a folder
      freeze: 'pieces',  // their table; or 'nothing', 'all', or a number of layers
      dropout: null,  // the encoder's own
    },
    text_field_embedder: {
      type: 'encoder_features',
      at: 'input',  // or 'head'
      token_embedders: { tokens: { type: 'empty' } },  // the encoder reads the words itself
      pair_features: {},
    },
    windows: { size: 384, overlap: 128, max_training_tokens: 320 },  // in pieces
    decoder: { max_answer_tokens: 30 },  // in words
    null_token: true,
  },
  trainer+: {
    num_epochs: 3,
    optimizer: {
      type: 'encoder_adam',
      lr: null,  // chosen by the encoder's width
      new_lr: 0.002,  // for the features, and the span head unless the encoder came with one
    },
    learning_rate_scheduler: { type: 'warm_up_and_decay', warmup_share: 0.1 },
    grad_norm: 1.0,
  },
}
