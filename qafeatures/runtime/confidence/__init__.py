"""The chance that an answer is right, from a few small regressions. See docs/readers.md."""
