"""Step sizes of online EM, and the average of its iterates."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class StepSizes:
    """How much a new block of samples counts, given how many came before it.

    ``memory``, in samples, is where the steps stop shrinking, so that old data are forgotten.
    """

    exponent: float = 0.7
    memory: float = math.inf

    def __post_init__(self) -> None:
        if not (0.5 < self.exponent <= 1 and self.memory >= 1):
            raise ValueError("the exponent must lie in (0.5, 1], and the memory be 1 or more")

    def step(self, seen: float, block: float = 1) -> float:
        """The block's share of the statistics that the M-step reads: n^-exponent a sample."""
        return 1 - (1 - min(seen + block, self.memory) ** -self.exponent) ** block

    def averaging(self, seen: float, block: float = 1) -> float:
        """The block's share of a plain mean over the samples remembered."""
        return block / max(min(seen + block, self.memory), block)
