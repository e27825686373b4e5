// Smith's baseline and recipe: BiDAF on SQuAD 2.0, from word vectors alone.
(import 'base.libsonnet') + {
  train_data_path: 'data/train-v2.0.json',
  validation_data_path: 'data/dev-v2.0.json',
  dataset_reader+: {
    filters: { max_passage_tokens: 400, max_question_tokens: 50, max_answer_tokens: 30 },
  },
  model+: {
    type: 'feature_bidaf',
    form: 'smith',
    text_field_embedder+: { fusion: 'narrow', hidden_size: 100, dropout: 0.2 },
    dropout: 0.2,
    null_token: true,
    decoder: { max_answer_tokens: 15 },
  },
  trainer+: {
    num_epochs: 30,
    optimizer: { type: 'adadelta', lr: 0.5 },
    grad_norm: 5.0,
    moving_average: { type: 'fused_exponential', decay: 0.999 },
    validate_every: 50000,
  },
}
