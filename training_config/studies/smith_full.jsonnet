// Smith's baseline and exact match with the published recipe, and one seed. The paper's scores are
// on the 16 articles that also choose the weights. The other 19 are held out.
//
//   qafeatures download squad2 && qafeatures setup --vectors
//   qafeatures split data/dev-v2.0.json -o data/squad2
//   qafeatures study training_config/studies/smith_full.jsonnet -s results/smith_full
local features = import '../lib/features.libsonnet';

{
  description: "Smith's baseline and exact match on SQuAD 2.0, with the paper's recipe.",
  base: (import '../bidaf/baseline.jsonnet') + (import '../lib/spacy_vectors.libsonnet') + {
    validation_data_path: 'data/squad2/dev.json',
  },
  variants: { exact_match: features.exact_match() },
  held_out: { test: 'data/squad2/test.json' },
  seeds: 1,
}
