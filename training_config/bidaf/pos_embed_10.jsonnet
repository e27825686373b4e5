// A tag embedding is appended, and the whole model widens to 110.
local bidaf = import '../lib/bidaf.libsonnet';
local features = import '../lib/features.libsonnet';

bidaf + features.pos(embedding_dim=10) + features.fusion('widen')
