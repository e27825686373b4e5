"""Moved."""

from qafeatures.adaptation.calibrating import in_its_document, on_another_subject  # noqa: F401
