"""Fitting a correction. `screen` reports this fit, and `adapt` ships it.

candidates   a model's likeliest spans and its real answer, from a reader or from predictions
texts        the features, and their values on each passage's tokens
fitting      the fit, and its cross-validation

`qafeatures.runtime.correction` runs the result.
"""
