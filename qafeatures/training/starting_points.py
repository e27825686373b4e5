"""Moved."""

from qafeatures.training.fine_tuning import as_run_folder, find_starting_point  # noqa: F401
