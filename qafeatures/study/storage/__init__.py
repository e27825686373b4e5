"""What a study keeps in its folder. None of it is weights, or the text of the data."""
