"""`qafeatures.adapt`: from labelled questions to a reader for them. See docs/tasks/own-data.md.

`adapt.py` has `judging.py` cross-validate each method on the same folds, and keeps the best. Only
`tuning.py` needs PyTorch.
"""
