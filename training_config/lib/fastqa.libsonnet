// Wu et al.'s system on SQuAD 1.1, without its two word-in-question features.
(import 'base.libsonnet') + {
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/dev-v1.1.json',
  dataset_reader+: { lowercase: true, drop_punctuation: true, filters: { skip_unanswerable: true } },
  model+: {
    type: 'fastqa',
    text_field_embedder+: { fusion: 'concatenate', dropout: 0.5, dropout_kind: 'tokens' },
    hidden_size: null,  // the word vectors' width plus the features'
    conditional_end: false,
    null_token: false,
    decoder: { beam: 10, max_answer_tokens: 13, independent: false },
  },
  trainer+: {
    num_epochs: 10,
    optimizer: { type: 'fused_adam', lr: 0.001 },
    learning_rate_scheduler: { type: 'plateau', factor: 0.5 },
    scheduler_metric: '-loss',
  },
}
