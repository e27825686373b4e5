// Wu, Wei and Manocha's system, as published.
local fastqa = import '../lib/fastqa.libsonnet';
local features = import '../lib/features.libsonnet';

fastqa + features.exact_match(question_value=1) + features.weighted_match(question_value=1)
