"""Parts of a set of questions for cross-validation, and a gain's interval over them."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.corpus import Example, fold
from qafeatures.corpus.splitting import seeded_split
from qafeatures.errors import UserError
from qafeatures.evaluation.intervals import LARGEST_DIFFERENCE, Estimate, mean_difference

FOLDS = range(5)


class Folds:
    """Five cross-validation folds, grouped by article, or by passage if the articles are too few.

    Attributes:
        examples: The questions.
        places: The positions of each fold's questions.
        unit: "article" or "passage".
        units: Each question's article or passage, as a number.
    """

    def __init__(self, examples: Sequence[Example]) -> None:
        shares = dict.fromkeys(map(str, FOLDS), 1.0)
        try:
            self.unit, parts = "article", seeded_split(examples, shares, 0)
        except UserError:
            if len({fold(example.passage) for example in examples}) < len(FOLDS):
                raise UserError(
                    f"This needs questions on at least {len(FOLDS)} passages. "
                    "Cut a long text into passages that share a title."
                ) from None
            self.unit, parts = "passage", seeded_split(examples, shares, 0, by_passage=True)
        self.examples, self.places = examples, list(parts.values())
        units = [e.document if self.unit == "article" else fold(e.passage) for e in examples]
        numbers = {unit: number for number, unit in enumerate(dict.fromkeys(units))}
        self.units = np.array([numbers[unit] for unit in units])

    def gain(
        self,
        after: NDArray,
        before: NDArray,
        alpha: float,
        folds: Collection[int] = FOLDS,
        largest: float = LARGEST_DIFFERENCE,
    ) -> Estimate:
        """The mean of `after - before`, with an interval over articles.

        Args:
            after: Each question's score.
            before: Each question's score to compare with.
            alpha: The chance that the interval misses the true difference.
            folds: The folds whose questions count.
            largest: The interval is cut off at plus and minus this.
        """
        kept = [place for number in folds for place in self.places[number]]
        return mean_difference(after[kept], before[kept], self.units[kept], alpha, largest)
