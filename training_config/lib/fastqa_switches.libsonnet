// Each switch turns one of Wu et al.'s choices into that of FastQA's authors.
{
  // One mask over the vectors' dimensions, in place of dropping whole tokens.
  dropout: { model+: { text_field_embedder+: { dropout_kind: 'dimensions' } } },
  case: { dataset_reader+: { lowercase: false } },
  punctuation: { dataset_reader+: { drop_punctuation: false } },
  conditional_end: { model+: { conditional_end: true } },
  // The best end for each of five starts, however far.
  decoding: { model+: { decoder+: { beam: 5, max_answer_tokens: 400 } } },
  // Train on 400 tokens around the answer.
  truncation: { model+: { windows+: { max_training_tokens: 400 } } },
  // Halve the rate when F1, and not the loss, stops improving.
  schedule: { trainer+: { scheduler_metric: '+f1' } },
}
