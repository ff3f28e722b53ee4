"""The report: one page that needs no network."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from hybrid_estimation import __version__
from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.description import outline
from hybrid_estimation.em.loop import Progress, no_progress, part_of
from hybrid_estimation.files import PathLike, refuse_overwriting, replacing
from hybrid_estimation.pipeline.flown import flown, on_models_map
from hybrid_estimation.pipeline.inputs import Log, each_log
from hybrid_estimation.pipeline.inspecting import SENSOR_TITLES
from hybrid_estimation.pipeline.reviewing import Reading, Review, review
from hybrid_estimation.reporting import plots
from hybrid_estimation.reporting.graph import draw_graph
from hybrid_estimation.reporting.guard_areas import guard_areas
from hybrid_estimation.reporting.verdict import Verdict, verdict_on

# The most that one log gets, the most that all share, and the least that one gets.
_POINTS = (10_000, 60_000, 300)
_ROWS = (1000, 6000, 20)


@dataclass(frozen=True)
class Report:
    """The page, with its verdict and the findings behind it."""

    verdict: str
    advice: str
    review: Review = field(repr=False)
    html: str = field(repr=False)

    @property
    def model(self) -> AircraftModel | None:
        """The model on the page: the one given, else the one learned, if any could be."""
        return self.review.judgement.model


def report(
    logs: Log | Iterable[Log],
    output: PathLike | None = None,
    model: AircraftModel | PathLike | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Report:
    """Show how the aircraft flew, and whether the model, or one learned here, is worth having."""
    logs, progress = each_log(logs), progress or no_progress
    refuse_overwriting(output, [*logs, model])
    with nullcontext() if output is None else replacing(output) as stream:  # a bad path fails now
        found = review(logs, model, part_of(progress, 0.0, 0.9), settings)
        verdict = verdict_on(found.judgement)
        page = _page(found, verdict, part_of(progress, 0.9, 1.0))
        if stream:
            stream.write(page)
    return Report(verdict.finding, verdict.advice, found, page)


def _page(found: Review, verdict: Verdict, progress: Progress) -> str:
    model, count, flights = found.judgement.model, len(found.readings), []
    for done, reading in enumerate(found.readings):
        progress("drawing", done / count)
        flights.append(_flight(reading, model, count))
    curve = found.judgement.curve
    templates = Environment(
        loader=PackageLoader("hybrid_estimation.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.tests["finite"] = math.isfinite
    page = templates.get_template("report.html").render(
        vars(found),
        verdict=verdict,
        flights=flights,
        outline=model and outline(model),
        graph=model and _graph(model),
        errors=plots.forecast_errors(curve) if curve else None,
        filters=plots.filters_of(curve[0]) if curve else None,
        sensor_titles=SENSOR_TITLES,
        plotly=get_plotlyjs(),
        version=__version__,
    )
    return page.encode(errors="replace").decode()  # a file's name need not be valid text


def _flight(reading: Reading, model: AircraftModel | None, logs: int) -> dict[str, Any] | str:
    """The parts of the page that show one log, within its share of the page."""
    if isinstance(reading.track, str):
        return reading.track
    whole, *stretches = on_models_map([reading.track, *reading.flight], model)
    result = flown(whole, stretches, model)
    points, rows = (
        max(min(most, shared // logs), least) for most, shared, least in (_POINTS, _ROWS)
    )
    track, estimates, hindsight = result.track, result.estimates, result.hindsight
    areas = guard_areas(model, result)
    columns = {} if isinstance(hindsight, str) else hindsight.manoeuvres
    table = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {
        "map": plots.ground_track(result, areas, points),
        "has_areas": bool(areas),
        "origin": track.origin,
        "first_fix": reading.first_fix,
        "thinned": len(track) > points,
        "probabilities": plots.mode_probabilities(track, estimates, points),
        "manoeuvres": hindsight if isinstance(hindsight, str) else table[:rows],
        "more_manoeuvres": max(len(table) - rows, 0),
    }


def _graph(model: AircraftModel) -> str:
    with TemporaryDirectory() as folder:
        draw_graph(model, picture := Path(folder) / "graph.svg")
        return base64.b64encode(picture.read_bytes()).decode()
