// The word embedding is narrowed to 98 to make room for both flags.
local bidaf = import '../lib/bidaf.libsonnet';
local features = import '../lib/features.libsonnet';

bidaf + features.exact_match() + features.lemma_match()
