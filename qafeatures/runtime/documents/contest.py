from qafeatures.runtime.documents.search import Contender, contenders  # noqa: F401
