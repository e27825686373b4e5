// The seven rows of Smith's table on SQuAD 2.0, with smith2.jsonnet's recipe and five fixed seeds:
// 35 runs, ten of which are that study's. Each takes 20 to 30 minutes of an Ice Lake core.
//
//   qafeatures download squad2 && qafeatures setup --vectors
//   qafeatures split data/dev-v2.0.json -o data/squad2
//   qafeatures study training_config/studies/smith_table.jsonnet -s results/smith_table
(import 'smith2.jsonnet') + {
  description: "Smith's seven rows on SQuAD 2.0, on a budget for a CPU.",
  variants: ((import 'smith.jsonnet') + { controls:: false }).variants,
}
