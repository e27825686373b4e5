"""Imports everything that registers with AllenNLP.

AllenNLP, as `qafeatures setup` installs it, imports this module in every command. Configs also name
the dataset reader as `qafeatures.plugin.QuestionReader`, which AllenNLP builds first, so that
`load_archive` finds all the parts in any program.
"""

import qafeatures.commands.subcommands
import qafeatures.data.built_in
import qafeatures.data.distractors
import qafeatures.data.loader
import qafeatures.models.bidaf
import qafeatures.models.encoders.model
import qafeatures.models.fastqa
import qafeatures.models.layered
import qafeatures.models.layers.embedders
import qafeatures.models.layers.pair_features
import qafeatures.models.word_vectors
import qafeatures.predictor
import qafeatures.training.checkpointer
import qafeatures.training.muon
import qafeatures.training.optimizers
import qafeatures.training.trainer  # noqa: F401
from qafeatures.data.reader import QuestionReader
from qafeatures.training.checked import CheckedTraining

__all__ = ["CheckedTraining", "QuestionReader"]
