"""Kill the learner at random moments while it saves, and check that no model is ever lost."""

import itertools
import random
import tempfile
import threading
import time
from dataclasses import replace

import numpy as np

from benchmarks.ros_rig import DEEP, Rig, command, until
from hybrid_estimation.automaton.aircraft import default_model
from hybrid_estimation.automaton.model_file import load_model, save_model
from hybrid_estimation.flight.track import TrackPoint
from hybrid_estimation.nodes.messages import fill_point
from hybrid_estimation.nodes.qos import LATCHED
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.srv import LoadModel, Relearn, SaveModel

PERIOD = 0.05  # s between track points


def kill_repeatedly(rig, kills, seed=0):
    """Counts of what happened. The learner does nothing but swap and save models meanwhile."""
    rng = random.Random(seed)
    saved = rig.store / "saved"
    saved.mkdir(parents=True)
    models = [replace(default_model(), forecast_spread=1 + k / 100) for k in range(1, 40)]
    for model in models:
        save_model(model, saved / f"{model.model_id}.json")
    turns = itertools.cycle(model.model_id for model in models)
    rig.start(command("tracker"))
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    announced = rig.listen("model", msg.Model, LATCHED, matched=False)
    points = rig.publisher("track_point", msg.TrackPoint, DEEP)
    sent, landed = [], threading.Event()

    def fly():
        for k in itertools.count():
            point = TrackPoint(round(k * PERIOD * 1e9), (20 * PERIOD * k, 0.0, 100.0))
            points.publish(fill_point(msg.TrackPoint(), point))
            sent.append(time.monotonic())
            if landed.wait(PERIOD):
                return

    pilot = threading.Thread(target=fly)
    pilot.start()
    rig.callback(pilot.join)
    rig.callback(landed.set)
    until(lambda: posteriors, "the tracker")
    counts = dict.fromkeys(["kills", "swaps", "killed in a write", "lost", "damaged"], 0)
    acceptable = {"default"}  # the last swap that was confirmed, and one that was under way
    for life in range(kills + 1):
        seen = len(announced)
        learner = rig.start(command("learner"))
        until(lambda seen=seen: len(announced) > seen, "the learner's model")
        # Services of the dead learner are advertised for some seconds yet, so ask until answered.
        active = _persist(rig, "save_model", SaveModel, name="last.json", overwrite=True).model_id
        counts["lost"] += active not in acceptable
        acceptable = {active}
        if life == kills:
            break
        rig.ask("relearn", Relearn, logs=["absent.csv"])
        killer = threading.Timer(rng.uniform(0.02, 0.4), learner.kill)
        killer.start()
        while killer.is_alive():
            wanted = next(turns)
            acceptable.add(wanted)
            rig.ask("save_model", SaveModel, name="last.json", overwrite=True)
            swap = rig.ask("load_model", LoadModel, name=f"{wanted}.json")
            while killer.is_alive() and not swap.done():
                time.sleep(0.0005)
            if swap.done() and swap.result().success:
                acceptable = {wanted}
                counts["swaps"] += 1
        learner.wait()
        counts["kills"] += 1
        drafts = [*rig.store.glob("history/.*.part"), *saved.glob(".*.part")]
        counts["killed in a write"] += bool(drafts)
        for draft in saved.glob(".*.part"):
            draft.unlink()
        for path in [*rig.store.glob("history/*.json"), saved / "last.json"]:
            try:
                load_model(path)
            except ValueError:
                counts["damaged"] += 1
    until(lambda: posteriors[-1].model_id == active, "the tracker to hold the stored model")
    stamps = np.array([p.header.stamp.sec + p.header.stamp.nanosec / 1e9 for p in posteriors])
    counts["estimates"] = len(stamps)
    counts["estimates missed"] = int(np.sum(np.rint(np.diff(stamps) / PERIOD) - 1))
    return counts


def _persist(rig, service, kind, **fields):
    while True:
        future = rig.ask(service, kind, **fields)
        try:
            until(future.done, patience=1.0)
        except TimeoutError:
            continue
        return future.result()


def main():
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        counts = kill_repeatedly(rig, 50)
    for name, count in counts.items():
        print(f"{name:<20}{count:>8}")


if __name__ == "__main__":
    main()
