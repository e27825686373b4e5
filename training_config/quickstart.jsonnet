// Trains in a minute or two on the bundled sample. It reads by its features, having few words.
local features = import 'lib/features.libsonnet';
local small = import 'lib/small.libsonnet';

small + features.exact_match() + features.lemma_match() + features.pos(embedding_dim=12) + {
  dataset_reader+: { tokenizer: 'blank:en' },  // which cuts footnote marks from their words
}
