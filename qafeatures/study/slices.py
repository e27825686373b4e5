"""The base of a user's own way to group a study's test questions."""

from allennlp.common import Registrable

from qafeatures.corpus import Example


class Slice(Registrable):
    """Register a subclass, and name it under `slices` in the study file.

    Its groups are worked out when the study starts, and stored, so a report needs none of its code.
    """

    #: The heading in the report. The default is the registered name.
    title: str | None = None

    def group(self, example: Example) -> str | bool | None:
        """The name of the question's group, or None to leave it out."""
        raise NotImplementedError
