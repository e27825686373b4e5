"""From a model's logits to answer lines, with no torch: windows, decoding and scores."""
