"""Turning a trained model into a reader that answers without PyTorch."""
