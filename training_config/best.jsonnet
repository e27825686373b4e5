// The layered model with spaCy's tags and entities, and no teacher. See also readers/.
//
//   qafeatures download squad1 glove
//   qafeatures split data/dev-v1.1.json -o data/squad1
local features = import 'lib/features.libsonnet';

(import 'lib/base.libsonnet')
+ features.exact_match() + features.uncased_match() + features.lemma_match()
+ features.term_frequency() + features.weighted_match()
+ features.pos(embedding_dim=12) + features.entity(embedding_dim=8) + features.shape()
+ {
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/squad1/dev.json',
  dataset_reader+: { tokenizer: 'blank:en' },  // which cuts footnote marks from their words
  data_loader+: { batch_size: 48, padding_noise: 0.05 },
  model+: {
    type: 'layered_reader',
    text_field_embedder+: { fusion: 'narrow', hidden_size: 192, dropout: 0.25 },
    hidden_size: 96,
    dropout: 0.15,
    decoder: { beam: 5, max_answer_tokens: 20 },
    windows+: { max_training_tokens: 144 },  // longer passages are cut around the answer, for speed
  },
  trainer+: {
    num_epochs: 4,
    optimizer: { type: 'muon', lr: 0.005, weight_decay: 0.1 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
    grad_norm: 5.0,
  },
}
