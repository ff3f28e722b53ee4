COLUMNS: dict[str, int | slice]

class Forecaster:
    width: int
    def __init__(self, futures: int, longest_step: float, spreads: tuple[float, float]) -> None: ...
