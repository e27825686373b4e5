"""What changes in a dataset reader's keys when they come from an archive."""

from traceback import walk_stack

from allennlp.common.params import Params, parse_overrides
from allennlp.models.archival import load_archive

_READER = "validation_dataset_reader"


def forget_training_limit(params: Params) -> None:
    """An evaluation reader's `max_instances` shortens validation, and nothing after training.

    AllenNLP builds the reader in the same way for both, and has merged any `-o` into its keys by
    now. Only the caller's frame tells that an archive is being loaded, and what the user asked for.
    """
    for frame, _ in walk_stack(None):
        if frame.f_code is load_archive.__code__:
            overrides = frame.f_locals["overrides"]
            asked = overrides if isinstance(overrides, dict) else parse_overrides(overrides)
            if not asked.keys() & {_READER, f"{_READER}.max_instances"}:
                params.pop("max_instances", None)
            return
