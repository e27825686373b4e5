// What keeps a study on SQuAD 1.1 cheap, apart from its training.
{
  validation_data_path: 'data/squad1/dev.json',
  validation_dataset_reader+: { max_instances: 1000 },  // for the curves; final scores use all
  model+: {
    text_field_embedder+: {
      token_embedders+: { tokens+: { pretrained_file: 'spacy:en_core_web_lg', max_words: 100000 } },
    },
  },
}
