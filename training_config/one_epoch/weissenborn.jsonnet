// FastQA as its authors coded it, for one epoch of SQuAD 1.1.
(import '../fastqa/weissenborn.jsonnet') + (import '../lib/one_epoch.libsonnet') + {
  data_loader+: { batch_size: 48 },  // at this width, Muon's steps would cost a fifth of a batch of 32
}
