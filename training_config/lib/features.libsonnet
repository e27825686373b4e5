// Each feature is something to add to a config: `bidaf + features.exact_match()`.
{
  // A feature is an indexer for the reader and an embedder for the model, under one name.
  add(name, indexer, embedder={ type: 'values' }):: {
    dataset_reader+: { token_indexers+: { [name]: indexer } },
    model+: { text_field_embedder+: { token_embedders+: { [name]: embedder } } },
  },

  // How the features join the word vectors: 'narrow', 'project', 'widen' or 'concatenate'.
  fusion(kind):: { model+: { text_field_embedder+: { fusion: kind } } },

  // question_value is the flag on question tokens.
  exact_match(question_value=0)::
    self.add('exact_match', { type: 'exact_match', cased: true, question_value: question_value }),
  uncased_match(question_value=0)::
    self.add('uncased_match', { type: 'exact_match', cased: false, question_value: question_value }),
  lemma_match(question_value=0)::
    self.add('lemma_match', { type: 'lemma_match', question_value: question_value }),

  // One-hot without an embedding_dim.
  pos(embedding_dim=null)::
    self.add('pos', { type: 'pos' }, { type: 'pos', embedding_dim: embedding_dim }),
  entity(embedding_dim=null)::
    self.add('entity', { type: 'entity' }, { type: 'entity', embedding_dim: embedding_dim }),
}
