"""Turning messages into samples, for the log readers and the live node alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.samples import Samples
from hybrid_estimation.sensors.screen import Screen
from hybrid_estimation.sensors.source import Memory, Source


class Adapter(Screen):
    """Converts the messages of one vehicle, and screens what they hold."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = Memory()

    def convert(self, source: Source, message: Any) -> list[Samples]:
        """The usable samples in one message, or in a whole topic decoded as columns."""
        try:
            with np.errstate(all="ignore"):  # wild values are screened out below
                batches = source.convert(message, self.memory)
        except AttributeError as error:
            raise LogError(
                f"{source.topic} is a release of {source.type} that is not supported: {error}"
            ) from error
        return [kept for batch in batches if (kept := self.passed(batch)) is not None]
