// Smith's exact-match model, for one epoch of SQuAD 1.1.
(import '../bidaf/exact_match.jsonnet') + (import '../lib/one_epoch.libsonnet')
