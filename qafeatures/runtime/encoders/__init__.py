"""An encoder's pieces and windows, which training shares, and its exported network."""
