"""From stored records alone: which runs count, which come next, and what they show."""
