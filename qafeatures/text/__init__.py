"""Tokens, lemmas, tags and entities with exact character offsets, and their cache."""
