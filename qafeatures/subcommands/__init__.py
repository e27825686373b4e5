"""Subcommands of `allennlp` itself. Importing this package registers them."""

import qafeatures.subcommands.study  # noqa: F401
