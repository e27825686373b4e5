"""Imports everything that registers with AllenNLP. `.allennlp_plugins` names this module.

Configs name the reader as `qafeatures.plugin.QuestionReader`. AllenNLP builds the reader first,
so that path alone makes an archive load in any folder, with no plugin file.
"""

import qafeatures.data.loader
import qafeatures.encoders.model
import qafeatures.features.embedders
import qafeatures.features.indexers
import qafeatures.features.shuffled
import qafeatures.features.similarity
import qafeatures.models.bidaf
import qafeatures.models.fastqa
import qafeatures.models.layered
import qafeatures.modules.word_vectors
import qafeatures.predictor
import qafeatures.subcommands
import qafeatures.training.checkpointer
import qafeatures.training.moving_average
import qafeatures.training.muon
import qafeatures.training.optimizers
import qafeatures.training.trainer  # noqa: F401
from qafeatures.data.reader import QuestionReader
from qafeatures.training.checked import CheckedTraining

__all__ = ["CheckedTraining", "QuestionReader"]
