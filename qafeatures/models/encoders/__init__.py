"""The model on a pretrained encoder: its files, its features and its forward pass."""
