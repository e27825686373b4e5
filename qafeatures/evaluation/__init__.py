"""SQuAD scoring and statistics, as plain functions. Nothing here loads torch."""
