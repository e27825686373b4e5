"""Pretrained encoders. `source`, `pieces` and `layout` load neither torch nor AllenNLP."""
