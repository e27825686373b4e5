"""What a study keeps in its folder, none of which is weights or the text of the data."""
