COLUMNS: dict[str, int | slice]

class Forecaster:
    width: int
    def __init__(
        self,
        futures: int,
        half_turn: float,
        roll_out: float,
        share: float,
        spreads: tuple[float, float],
    ) -> None: ...
