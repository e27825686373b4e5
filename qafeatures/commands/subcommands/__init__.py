"""Subcommands of `allennlp` itself. Importing this package registers them."""

import qafeatures.commands.subcommands.evaluate
import qafeatures.commands.subcommands.predict
import qafeatures.commands.subcommands.study
import qafeatures.commands.subcommands.train  # noqa: F401
from qafeatures.commands.subcommands.dispatch import take_over

take_over()
