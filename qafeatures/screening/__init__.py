"""Which features know something that a model does not, found without training."""
