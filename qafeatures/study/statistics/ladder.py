"""The seed ladder: more runs where the noise is, until each contrast has a verdict and is as
precise as the study asks.

Each side of a contrast stands on a rung of 3, 5, 9 or 16 seeds. With m contrasts, every look at one
is taken at the level 0.05 / (4m), and its interval is the intersection of its looks so far. A step
raises the side that cuts the open contrasts' squared half-widths most for each run that it costs.
A contrast that has stopped asks for no step, but is still looked at whenever a side of it rises.

The path is a function of the scores, seed by seed, and of nothing else. So it is replayed from the
records whenever it is wanted, and no order in which runs finish can change a verdict.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import StrEnum
from math import sqrt
from operator import le
from typing import Generic, TypeVar

from qafeatures.evaluation.intervals import (
    ArticleScores,
    Difference,
    Verdict,
    corrected_alpha,
    difference,
    judge,
)

RUNGS = (3, 5, 9, 16)
#: What looking again costs, as a factor on the level. It is calibrated by simulation, not proved.
LOOKS = 4
#: A precision is given up only if the top rung would miss it with this share of the seeds' variance
#: so far. Five seeds overstate the variance by more than that in one study of eleven.
_OPTIMISTIC_SHARE = 0.5

Side = TypeVar("Side", bound=Hashable)
Interval = tuple[float, float]


class StopReason(StrEnum):
    """Why a contrast asks for no more runs."""

    DECIDED = "decided"
    OUT_OF_BUDGET = "out of budget"
    BEYOND_POWER = "beyond this test set's power"
    FAILED = "a run failed"
    FIXED = "the seeds were fixed"


@dataclass(frozen=True)
class ContrastScores(Generic[Side]):
    """A contrast's scores so far. A side is what is trained, which several variants may share."""

    sides: tuple[Side, Side]
    #: Each side's finished seeds, in order and without a gap.
    scores: tuple[ArticleScores, ArticleScores]
    paired: bool = False
    #: How many seeds each side has before its first failed one, which is never replaced.
    seeds_before_failure: tuple[int, int] = (RUNGS[-1], RUNGS[-1])

    def has_finished(self, rungs: Mapping[Side, int]) -> bool:
        return all(map(le, self.seeds(rungs), (len(each.means) for each in self.scores)))

    def has_failed(self, rungs: Mapping[Side, int]) -> bool:
        return not all(map(le, self.seeds(rungs), self.seeds_before_failure))

    def seeds(self, rungs: Mapping[Side, int]) -> tuple[int, int]:
        ours, theirs = (rungs[side] for side in self.sides)
        return (min(ours, theirs),) * 2 if self.paired else (ours, theirs)


@dataclass(frozen=True)
class Look:
    """A contrast's interval and verdict at the latest rung where it was looked at."""

    seeds: tuple[int, int]
    difference: Difference
    interval: Interval
    #: The first verdict that the interval gave. Later intervals lie inside it, and so agree.
    verdict: Verdict
    #: Whether two looks did not overlap, so that the interval and verdict started afresh.
    inconsistent: bool = False

    def is_within(self, precision: float | None) -> bool:
        """Whether the half-width is at most `precision`. Any is, if that is None."""
        low, high = self.interval
        return precision is None or high - low <= 2 * precision


@dataclass(frozen=True)
class LadderStep(Generic[Side]):
    """Raising one side, or two paired sides, to the next rung."""

    #: The rung that each side goes to.
    rungs: dict[Side, int]
    runs: int
    #: The indexes of the open contrasts that it narrows.
    narrows: list[int]


class Ladder(Generic[Side]):
    """Replays the ladder as far as the finished runs allow.

    Args:
        contrasts: Each contrast's scores so far.
        sides: Everything that is trained.
        margin: The difference in F1 that is negligible.
        family: The number of contrasts that the intervals are corrected for.
        budget: The most trainings, or None for no limit.
        precision: A half-width in F1 to reach even after a verdict, or None.
    """

    def __init__(
        self,
        contrasts: Sequence[ContrastScores[Side]],
        sides: Iterable[Side],
        margin: float,
        family: int,
        budget: int | None = None,
        precision: float | None = None,
    ) -> None:
        self._contrasts, self._margin = contrasts, margin
        self._budget, self._precision = budget, precision
        self._alpha = corrected_alpha(family * LOOKS)
        self.rungs = dict.fromkeys(sides, RUNGS[0])
        #: Both are by the contrast's index.
        self.looks: dict[int, Look] = {}
        self.stops: dict[int, StopReason] = {}
        #: The steps that were abandoned because a run of theirs failed.
        self.broken: list[LadderStep[Side]] = []
        #: The step above the first rung whose runs have yet to finish.
        self.waiting: LadderStep[Side] | None = None

        self._stop_failed(self.rungs)
        self._look()
        if self._is_ready(self.rungs):
            unready = (s for s in self._climb() if not self._is_ready(self.rungs | s.rungs))
            self.waiting = next(unready, None)

    @property
    def runs(self) -> int:
        return sum(self.rungs.values())

    def forecast(self) -> list[LadderStep[Side]]:
        """The steps after `waiting`, if the estimates were to stay as they are."""
        if self.waiting is None:
            return []
        guess = copy(self)
        guess.rungs, guess.looks, guess.stops = {**self.rungs}, {**self.looks}, {**self.stops}
        guess.broken = []
        return list(guess._climb())[1:]

    def _climb(self) -> Iterator[LadderStep[Side]]:
        """Yields each step, and takes it when asked for the next."""
        while steps := self._possible_steps():
            step = max(steps, key=self._worth)
            if self._budget is not None and self.runs + step.runs > self._budget:
                self.stops |= dict.fromkeys(self._open(), StopReason.OUT_OF_BUDGET)
            elif self._stop_failed(self.rungs | step.rungs):
                self.broken.append(step)
            else:
                yield step
                self.rungs |= step.rungs
                self._look()

    def _open(self) -> list[int]:
        return [place for place in range(len(self._contrasts)) if place not in self.stops]

    def _is_ready(self, rungs: Mapping[Side, int]) -> bool:
        return all(self._contrasts[place].has_finished(rungs) for place in self._open())

    def _stop_failed(self, rungs: Mapping[Side, int]) -> bool:
        failed = [place for place in self._open() if self._contrasts[place].has_failed(rungs)]
        self.stops |= dict.fromkeys(failed, StopReason.FAILED)
        return bool(failed)

    def _look(self) -> None:
        for place, contrast in enumerate(self._contrasts):
            last, seeds = self.looks.get(place), contrast.seeds(self.rungs)
            if last and last.seeds == seeds:
                continue
            if contrast.has_finished(self.rungs):
                ours, theirs = map(ArticleScores.first, contrast.scores, seeds)
                found = difference(ours, theirs, contrast.paired)
            elif last and place not in self.stops:  # only in a forecast
                found = self._expected(place, self.rungs)
            else:
                continue
            interval = found.interval(self._alpha)
            look = Look(seeds, found, interval, judge(*interval, self._margin))
            self.looks[place] = look = self._narrowed(look, last) if last else look
            if stop := self._stop(look, self.stops.get(place)):
                self.stops[place] = stop

    def _narrowed(self, look: Look, last: Look) -> Look:
        low, high = max(look.interval[0], last.interval[0]), min(look.interval[1], last.interval[1])
        if low > high:
            return replace(look, inconsistent=True)
        undecided = last.verdict == Verdict.CANNOT_TELL
        verdict = judge(low, high, self._margin) if undecided else last.verdict
        return replace(look, interval=(low, high), verdict=verdict, inconsistent=last.inconsistent)

    def _stop(self, look: Look, earlier: StopReason | None) -> StopReason | None:
        """Why a contrast stops at this look. Once stopped it never reopens, but the reason may
        change.
        """
        decided, precise = look.verdict != Verdict.CANNOT_TELL, look.is_within(self._precision)
        if decided and precise:
            return StopReason.DECIDED
        if earlier:
            return StopReason.BEYOND_POWER if earlier == StopReason.DECIDED else earlier
        if (decided or self._is_hopeless(look)) and (precise or self._stays_wide(look)):
            return StopReason.BEYOND_POWER
        return None

    def _stays_wide(self, look: Look) -> bool:
        """Whether the top rung would miss the precision, even if the seeds varied less."""
        if min(look.seeds) in (RUNGS[0], RUNGS[-1]):  # three seeds say too little of the noise
            return min(look.seeds) == RUNGS[-1]
        groups = look.difference.seed_groups
        optimistic = tuple((_OPTIMISTIC_SHARE * variance, RUNGS[-1]) for variance, _ in groups)
        narrowest = replace(look.difference, seed_groups=optimistic).half_width(self._alpha)
        return self._precision is not None and narrowest > self._precision

    def _is_hopeless(self, look: Look) -> bool:
        """Whether the top rung would give no verdict, even if the estimate moved favourably."""
        if look.seeds[1] == RUNGS[0]:  # three seeds say too little of the reference's noise
            return False
        found, top = look.difference, RUNGS[-1]
        size, narrowest = abs(found.estimate), found.half_width(self._alpha, top)
        drift = sqrt(sum(variance * (1 / count - 1 / top) for variance, count in found.seed_groups))
        at_top = min(look.seeds) == top
        return at_top or (
            size + drift <= narrowest and max(size - drift, 0) + narrowest >= self._margin
        )

    def _possible_steps(self) -> list[LadderStep[Side]]:
        """List the next steps. References come first, to win ties. Paired sides rise together."""
        moves: list[dict[Side, int]] = []
        waiting = self._open()
        for contrast in map(self._contrasts.__getitem__, waiting):
            for side, seeds in reversed(
                [*zip(contrast.sides, contrast.seeds(self.rungs), strict=True)]
            ):
                if seeds < RUNGS[-1]:
                    rung = RUNGS[RUNGS.index(seeds) + 1]
                    rising = contrast.sides if contrast.paired else (side,)
                    move = {each: rung for each in rising if self.rungs[each] < rung}
                    moves += [] if move in moves else [move]
        steps = []
        for move in moves:
            after = self.rungs | move
            narrows = [p for p in waiting if self._contrasts[p].seeds(after) != self.looks[p].seeds]
            steps.append(LadderStep(move, sum(after.values()) - self.runs, narrows))
        return steps

    def _worth(self, step: LadderStep[Side]) -> float:
        """The cut in the open contrasts' squared half-widths, for each run that the step costs."""
        after = self.rungs | step.rungs
        cut = sum(
            self.looks[place].difference.half_width(self._alpha) ** 2
            - self._expected(place, after).half_width(self._alpha) ** 2
            for place in step.narrows
        )
        return round(cut / step.runs, 9)  # so that a processor's last digits choose no step

    def _expected(self, place: int, rungs: Mapping[Side, int]) -> Difference:
        found = self.looks[place].difference
        return found.with_seeds(*self._contrasts[place].seeds(rungs)[: len(found.seed_groups)])
