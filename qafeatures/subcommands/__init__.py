"""Subcommands of `allennlp` itself. Importing this package registers them."""

import qafeatures.subcommands.evaluate
import qafeatures.subcommands.predict
import qafeatures.subcommands.study
import qafeatures.subcommands.train  # noqa: F401
from qafeatures.subcommands.dispatch import take_over

take_over()
