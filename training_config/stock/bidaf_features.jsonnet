// allennlp-models' own BiDAF, with match and POS features added by the config alone.
// It cannot abstain, so it trains on SQuAD 1.1, and its scores run from 0 to 1.
local features = import '../lib/features.libsonnet';
local ours = (import '../lib/bidaf.libsonnet') + features.exact_match() + features.pos(embedding_dim=6);
local hidden = ours.model.text_field_embedder.hidden_size;  // 'narrow' fusion keeps this width
local lstm(inputs, layers=1) =
  { type: 'lstm', bidirectional: true, input_size: inputs, hidden_size: hidden, num_layers: layers };

ours + {
  train_data_path: 'data/train-v1.1.json',
  validation_data_path: 'data/dev-v1.1.json',
  dataset_reader+: { filters+: { skip_unanswerable: true } },
  model: {
    type: 'bidaf',
    text_field_embedder: ours.model.text_field_embedder,
    num_highway_layers: 2,
    phrase_layer: lstm(hidden),
    matrix_attention: { type: 'linear', combination: 'x,y,x*y', tensor_1_dim: 2 * hidden, tensor_2_dim: 2 * hidden },
    modeling_layer: lstm(8 * hidden, layers=2),
    span_end_encoder: lstm(14 * hidden),
  },
}
