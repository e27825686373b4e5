"""One file for each family of features: its indexer and, where it learns, its module."""
