from qafeatures.runtime.documents.index import READ, best_hits  # noqa: F401
