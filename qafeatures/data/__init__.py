"""From examples to padded batches: fields, the dataset reader and the loader."""
