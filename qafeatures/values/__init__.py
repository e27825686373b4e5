"""The values of each built-in feature, computed with no AllenNLP."""
