// The seven rows of Smith's table, with the paper's data, annotator and recipe.
//
//   qafeatures setup --nltk
//   qafeatures download squad2 glove
//   qafeatures split data/dev-v2.0.json -o data/squad2
local features = import '../lib/features.libsonnet';

{
  description: "Smith's table: BiDAF with match and part-of-speech features.",
  base: (import '../lib/bidaf.libsonnet') + {
    dataset_reader+: { annotator+: { type: 'nltk' } },
    validation_data_path: 'data/squad2/dev.json',
  },
  held_out: { test: 'data/squad2/test.json' },
  seeds: 'auto',
  max_runs: 60,
  learning_at: 200000,

  // A tag embedding also widens the model, so it is compared with a featureless one as wide.
  // With `controls:: false` there are only the paper's rows, each compared with the baseline.
  controls:: true,
  local widths = [6, 10],
  local embedding(width) = {
    name: 'pos_embed_%d' % width,
    change: features.pos(embedding_dim=width) + features.fusion('widen'),
    reference: if $.controls then 'wider_by_%d' % width,
  },
  local control(width) = {
    name: 'wider_by_%d' % width,
    change: { 'model.text_field_embedder.hidden_size': $.base.model.text_field_embedder.hidden_size + width },
  },

  variants: [
    { name: 'exact_match', change: features.exact_match() },
    { name: 'lemma_match', change: features.lemma_match() },
    { name: 'exact_lemma', change: features.exact_match() + features.lemma_match() },
    { name: 'pos_onehot', change: features.pos() + features.fusion('project') },
  ] + std.map(embedding, widths) + (if $.controls then std.map(control, widths) else []),
}
