"""What a run has done so far. It is saved with each checkpoint."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor


@dataclass
class Progress:
    #: Optimiser steps, and the examples in them, over all processes.
    steps: int = 0
    examples: int = 0
    #: Spent on training steps, validation aside.
    seconds: float = 0.0
    #: The sum of this epoch's batch losses, and of the regulariser's part in them.
    epoch_loss: float = 0.0
    epoch_reg_loss: float = 0.0
    #: One point for each validation.
    curve: list[dict[str, float]] = field(default_factory=list)
    #: Each validation's F1 by article, from which a study gives learning speed an interval.
    articles: list[dict[str, Any]] = field(default_factory=list)
    #: The last validation's metrics.
    latest: dict[str, float] = field(default_factory=dict)
    #: The best point's score, and its averaged weights, without those that are frozen.
    best_score: float | None = None
    best_weights: dict[str, Tensor] | None = None
    #: What `metrics.json` will hold.
    metrics: dict[str, Any] = field(default_factory=dict)
