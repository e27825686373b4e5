// Wu et al.'s system with its published recipe, and one seed. The paper gives no number of epochs,
// so training ends when the validation loss has failed to fall twice running, or after ten.
//
// Nor does it say whether the weighted match sees the vectors before or after dropout. The row `wu`
// has it after. `match_before_dropout` follows FastQA's code, and is fastqa/wu.jsonnet.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/wu_full.jsonnet -s results/wu_full
local features = import '../lib/features.libsonnet';

{
  description: "Wu et al.'s system on SQuAD 1.1, with the paper's recipe.",
  base: (import '../lib/fastqa.libsonnet') + (import '../lib/spacy_vectors.libsonnet')
        + features.exact_match(question_value=1) + features.weighted_match(question_value=1) + {
    validation_data_path: 'data/squad1/dev.json',
    trainer+: { validation_metric: '-loss', patience: 2 },
  },
  baseline: 'wu',
  variants: {
    match_before_dropout: { 'model.text_field_embedder.pair_features_before_dropout': true },
  },
  held_out: { test: 'data/squad1/test.json' },
  seeds: 1,
}
