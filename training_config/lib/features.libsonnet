// Each feature is something to add to a config: `bidaf + features.exact_match()`.
{
  // A feature is an indexer for the reader and an embedder for the model, under one name.
  add(name, indexer, embedder={ type: 'values' }):: {
    dataset_reader+: { token_indexers+: { [name]: indexer } },
    model+: { text_field_embedder+: { token_embedders+: { [name]: embedder } } },
  },

  // A function of your own, as 'module:function'. `options` are its other parameters. If it gives
  // strings, they are embedded at embedding_dim.
  own(reference, options={}, embedding_dim=8, name=null, question_value=0)::
    local keys = { 'function': reference, [if options != {} then 'options']: options };
    local parts = std.split(reference, ':');
    self.add(
      if name == null then parts[std.length(parts) - 1] else name,
      keys { type: 'function', [if question_value != 0 then 'question_value']: question_value },
      { type: 'function', feature: keys, embedding_dim: embedding_dim },
    ),
  // Any function of the library, by its name. docs/reference/library.md lists them.
  built_in:: self.own,

  // How the features join the word vectors: 'narrow', 'project', 'widen' or 'concatenate'.
  fusion(kind):: { model+: { text_field_embedder+: { fusion: kind } } },

  // question_value is the flag on question tokens.
  exact_match(question_value=0)::
    self.add('exact_match', { type: 'exact_match', cased: true, question_value: question_value }),
  uncased_match(question_value=0)::
    self.add('uncased_match', { type: 'exact_match', cased: false, question_value: question_value }),
  lemma_match(question_value=0)::
    self.add('lemma_match', { type: 'lemma_match', question_value: question_value }),
  // Marks both sides, and needs no tagger.
  stem_match():: self.add('stem_match', { type: 'stem_match' }),

  // The passage's sentence that shares most with the question.
  best_sentence():: self.add('best_sentence', { type: 'best_sentence' }),
  // The names or phrases in a file, one on each line. The archive keeps a copy.
  gazetteer(name, file, cased=false)::
    self.add(name, { type: 'gazetteer', entries_file: file, cased: cased }),

  // One-hot without an embedding_dim.
  pos(embedding_dim=null)::
    self.add('pos', { type: 'pos' }, { type: 'pos', embedding_dim: embedding_dim }),
  entity(embedding_dim=null)::
    self.add('entity', { type: 'entity' }, { type: 'entity', embedding_dim: embedding_dim }),
  // For pipelines whose labels are not Penn's and OntoNotes', as in other languages.
  pipeline_tags(embedding_dim=12):: own_labels('pipeline_tags', 'tag', embedding_dim),
  pipeline_entities(embedding_dim=8):: own_labels('pipeline_entities', 'entity', embedding_dim),
  local own_labels(name, layer, embedding_dim) = self.add(
    name,
    { type: 'layer', layer: layer, namespace: layer + '_set' },
    { type: 'embedding', vocab_namespace: layer + '_set', embedding_dim: embedding_dim },
  ),

  term_frequency():: self.add('term_frequency', { type: 'term_frequency' }),
  shape(embedding_dim=8)::
    self.add('shape', { type: 'shape' }, { type: 'embedding', vocab_namespace: 'shapes', embedding_dim: embedding_dim }),
  // A trained vector for each of the commonest words, beside its frozen one.
  common_words(count=1000, embedding_dim=16)::
    self.add('common_words', { type: 'lowercase_words' }, { type: 'embedding', vocab_namespace: 'common_words', embedding_dim: embedding_dim })
    + { vocabulary+: { max_vocab_size+: { common_words: count } } },
  characters(num_filters=50)::
    self.add('characters', { type: 'word_bytes' }, { type: 'byte_cnn', num_filters: num_filters }),
  // The values that the data gives under "features": {name: [[start, end, value], ...]}.
  precomputed(name):: self.add(name, { type: 'precomputed', name: name }),

  // A pair feature is computed in the model, from both sides' word vectors.
  add_pair(name, feature):: { model+: { text_field_embedder+: { pair_features+: { [name]: feature } } } },
  weighted_match(question_value=0)::
    self.add_pair('weighted_match', { type: 'weighted_match', question_value: question_value }),
  // As wide as the word vectors, so it needs a fusion other than 'narrow'.
  aligned():: self.add_pair('aligned', { type: 'aligned' }),

  // The control for any feature: the same values, on the wrong tokens.
  shuffled(feature)::
    local wrap(key, parts) = { [name]: { type: 'shuffled', [key]: parts[name] } for name in std.objectFields(parts) };
    local indexers = std.get(std.get(feature, 'dataset_reader', {}), 'token_indexers', {});
    local pairs = std.get(feature.model.text_field_embedder, 'pair_features', {});
    feature + {
      dataset_reader+: { token_indexers+: wrap('indexer', indexers) },
      model+: { text_field_embedder+: { pair_features+: wrap('feature', pairs) } },
    },
}
