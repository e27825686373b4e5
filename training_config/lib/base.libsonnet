// What every config shares. docs/reference/configuration.md describes each key.
{
  // Checks the whole config before any data is read.
  type: 'qafeatures.plugin.CheckedTraining',

  dataset_reader: {
    // The dotted name loads the plugin, so an archive opens in any folder.
    type: 'qafeatures.plugin.QuestionReader',
    annotator: { type: 'spacy', lemma_mode: 'with_pos' },  // or type: 'nltk'
    token_indexers: { tokens: { type: 'words' } },
    lowercase: false,
    drop_punctuation: false,
    filters: {},
    max_instances: null,
  },
  // Takes the annotator and the features from dataset_reader, and leaves out no question.
  validation_dataset_reader: {
    type: 'qafeatures.plugin.QuestionReader',
    evaluation: true,
    max_instances: null,
  },
  datasets_for_vocab_creation: ['train'],
  data_loader: { type: 'length_buckets', batch_size: 64, shuffle: true },
  validation_data_loader: { type: 'length_buckets', batch_size: 64 },

  model: {
    text_field_embedder: {
      type: 'fused',
      token_embedders: {
        // A vectors file, 'spacy:en_core_web_lg', or null for trainable random vectors.
        tokens: { type: 'word_vectors', pretrained_file: 'data/glove.840B.300d.zip' },
      },
      pair_features: {},
    },
    windows: { size: 800, overlap: 128, max_training_tokens: 800 },
    precision: 'auto',
  },
  include_in_archive: ['assets'],  // the word vectors and the format version

  // With no cuda_device, training uses a GPU if there is one.
  trainer: {
    type: 'curves',
    validation_metric: '+f1',
    validate_every: null,
    checkpointer: { type: 'atomic', save_every_num_batches: 500, keep_most_recent_by_count: 1 },
    callbacks: [{ type: 'tensorboard' }],
    enable_default_callbacks: false,  // the console logger, which prints a whole batch
    run_confidence_checks: false,  // they look only at normalisation layers, and there are none
  },
}
