// Wu et al.'s system with its published recipe, and one seed. The paper gives no number of epochs,
// so training ends when the validation loss has failed to fall twice running, or after ten.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/wu_full.jsonnet -s results/wu_full
{
  description: "Wu et al.'s system on SQuAD 1.1, with the paper's recipe.",
  base: (import '../fastqa/wu.jsonnet') + (import '../lib/spacy_vectors.libsonnet') + {
    validation_data_path: 'data/squad1/dev.json',
    trainer+: { validation_metric: '-loss', patience: 2 },
  },
  baseline: 'wu',
  variants: {
    // The paper does not say whether its weighted match sees the dropped tokens. FastQA's does not.
    match_before_dropout: { 'model.text_field_embedder.pair_features_before_dropout': true },
  },
  held_out: { test: 'data/squad1/test.json' },
  seeds: 1,
}
