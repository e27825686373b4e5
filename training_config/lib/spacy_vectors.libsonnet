// spaCy's word vectors, in place of the papers' 2 GB of GloVe.
{
  model+: {
    text_field_embedder+: { token_embedders+: { tokens+: { pretrained_file: 'spacy:en_core_web_lg' } } },
  },
}
