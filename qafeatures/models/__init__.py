"""The readers, and what they share."""
