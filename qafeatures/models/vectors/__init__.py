"""Word vectors: their files, and the embedder that reads them."""
