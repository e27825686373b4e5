"""Moved."""

from qafeatures.adaptation.calibrating import calibrate, gather  # noqa: F401
