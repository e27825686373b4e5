// 45 one-hot tags are appended, and the 145 values projected back to 100.
local bidaf = import '../lib/bidaf.libsonnet';
local features = import '../lib/features.libsonnet';

bidaf + features.pos() + features.fusion('project')
