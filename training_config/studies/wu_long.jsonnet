// Does Wu et al.'s gap to FastQA outlast long training? Two rows of wu_short.jsonnet, with its
// recipe, on every training question and for wu.jsonnet's ten epochs.
//
//   qafeatures download squad1 && qafeatures setup --vectors
//   qafeatures split data/dev-v1.1.json -o data/squad1
//   qafeatures study training_config/studies/wu_long.jsonnet -s results/wu_long
local short = import 'wu_short.jsonnet';
local change(name) = [each.change for each in short.variants if each.name == name][0];

{
  description: "Wu et al.'s system and FastQA at hidden size 100, after ten epochs of SQuAD 1.1.",
  base: std.foldl(function(config, feature) config + feature, change('wu'), short.base) + {
    dataset_reader+: { max_instances: null },
    trainer+: { num_epochs: 10, validate_every: null },
  },
  held_out: short.held_out,
  seeds: 3,
  baseline: 'wu',
  variants: { weissenborn: change('weissenborn') },
}
