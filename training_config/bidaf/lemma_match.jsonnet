// The word embedding is narrowed to 99 to make room for the flag.
local bidaf = import '../lib/bidaf.libsonnet';
local features = import '../lib/features.libsonnet';

bidaf + features.lemma_match()
