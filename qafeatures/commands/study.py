"""Train variants over several seeds, and report which differences are real.

The same command goes on with a study that was stopped, and adds only the runs that it lacks.
"""

from qafeatures.study.options import add_arguments, run

__all__ = ["add_arguments", "run"]
