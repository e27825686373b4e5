// Wu, Wei and Manocha's system, as published.
local fastqa = import '../lib/fastqa.libsonnet';
local features = import '../lib/features.libsonnet';

fastqa + features.exact_match(question_value=1) + features.weighted_match(question_value=1) + {
  // The paper does not say so, but FastQA's code computes the weighted match from whole vectors.
  model+: { text_field_embedder+: { pair_features_before_dropout: true } },
}
