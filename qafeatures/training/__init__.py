"""Repairs and additions to AllenNLP's trainer."""
