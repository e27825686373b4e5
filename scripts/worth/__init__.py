"""The study of what features are worth on real data: see docs/results/worth.md."""
