// What both shipped readers start from. It reads 79 tokens around each answer, which is quick, and
// stops with the rate still high. No feature needs a tagger, which is slow beside this model.
// docs/reference/readers.md has the whole recipe.
local features = import '../lib/features.libsonnet';

(import '../lib/base.libsonnet')
+ features.exact_match() + features.uncased_match() + features.stem_match()
+ features.best_sentence() + features.term_frequency() + features.weighted_match()
+ features.shape(embedding_dim=12) + features.common_words()
+ {
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/squad1/dev.json',
  dataset_reader+: { tokenizer: 'blank:en' },  // which cuts footnote marks from their words
  data_loader+: { batch_size: 64, padding_noise: 0.2 },
  model+: {
    type: 'layered_reader',
    text_field_embedder+: {
      token_embedders+: { tokens+: { pretrained_file: 'spacy:en_core_web_lg' } },
      fusion: 'narrow',
      hidden_size: 192,
      dropout: 0.3,
    },
    hidden_size: 96,
    dropout: 0.2,
    no_answer_threshold: 1,
    decoder: { beam: 5, max_answer_tokens: 20 },
    windows+: { max_training_tokens: 79 },
  },
  trainer+: {
    num_epochs: 7,
    optimizer: { type: 'muon', lr: 0.005, weight_decay: 0.1 },
    learning_rate_scheduler: { type: 'polynomial_decay', warmup_steps: 50, end_learning_rate: 0.0025 },
    grad_norm: 5.0,
  },
}
