"""Answering with an exported reader, on ONNX Runtime and with no PyTorch."""
