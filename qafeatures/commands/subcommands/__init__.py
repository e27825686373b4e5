"""Subcommands of `allennlp` itself. Importing this package registers them.

The patched AllenNLP imports `qafeatures.plugin`, and so this package, before it chooses a
subcommand. The published one would run its own commands, with none of our checks.
"""

from qafeatures.errors import SetupError
from qafeatures.install.wheels import has_allennlp

if not has_allennlp():
    raise SetupError("AllenNLP is not installed as this qafeatures needs. Run `qafeatures setup`.")

from qafeatures.commands.subcommands import checked, study  # noqa: F401

checked.explain_faults_in_plugins()
