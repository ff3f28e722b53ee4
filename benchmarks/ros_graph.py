"""The graph's CPU, latency and memory at 400 Hz of IMU and 10 Hz of GNSS, beside bare rclpy."""

import argparse
import tempfile
import time

import numpy as np
from nav_msgs.msg import Odometry, Path

from benchmarks import ros_bare
from benchmarks.ros_rig import DEEP, Rig, command, until
from benchmarks.ros_vehicles import FIX, SENSOR_DATA, mavros
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.nodes.messages import stamp_of
from hybrid_estimation.pipeline.learning import learn
from hybrid_estimation.settings.graph import GRAPH
from hybrid_estimation.simulation.flights import simulate
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.srv import Relearn

RATES = {"imu_rate": 400.0, "gnss_rate": 10.0}
WARM_UP = 5.0  # s


def flight(seconds):
    return simulate("lawnmower", duration=float(seconds), **RATES).log


def watch(rig):
    """When each ModePosterior was published, by its stamp. The other outputs get listeners too."""
    published = {}

    def note(message, info):
        published[stamp_of(message)] = info["source_timestamp"]

    rig.node.create_subscription(msg.ModePosterior, "mode_posterior", note, DEEP)
    for topic, kind in (("odometry", Odometry), ("estimate", Odometry), ("forecast", Path)):
        rig.node.create_subscription(kind, topic, lambda _: None, 10, raw=True)
    for node in GRAPH:
        rig.report(node)
    return published


def cost(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def live(words, rows):
    """CPU, latencies and losses while the rows are published in real time."""
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        processes = [rig.start(each) for each in words]
        published = watch(rig)
        kinds = {topic: type(message) for _, topic, message in rows}
        outputs = {topic: rig.publisher(topic, kind, SENSOR_DATA) for topic, kind in kinds.items()}
        sent, warm, began = {}, None, time.monotonic() - rows[0][0] / 1e9
        for stamp, topic, message in rows:
            time.sleep(max(0.0, began + stamp / 1e9 - time.monotonic()))
            if warm is None and stamp / 1e9 > WARM_UP:
                warm = time.monotonic(), cost(processes)
            if topic == FIX and warm:
                sent[stamp] = time.time_ns()
            outputs[topic].publish(message)
        cpu = (cost(processes) - warm[1]) / (time.monotonic() - warm[0])
        rig.report("fusion")
        facts = rig.report("fusion").facts
        received = sum(int(n) for key, n in facts.items() if key.startswith("received"))
        delays = np.array([published[k] - sent[k] for k in sent if k in published]) / 1e6
        return {
            "CPU %": 100 * cpu,
            "median ms": np.median(delays),
            "p99 ms": np.percentile(delays, 99),
            "lost": len(sent) - len(delays) + (len(rows) - received if facts else 0),
            "MB": sum(process.memory_info().rss for process in processes) / 1e6,
        }


def compare(seconds):
    order = {FIX: 2, "/mavros/imu/data_raw": 0}
    rows = sorted(mavros(flight(seconds + WARM_UP)), key=lambda r: (r[0], order.get(r[1], 1)))
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        save_model(learn([simulate("lawnmower", legs=12, seed=1).log]), file.name)
        given = {"bridge": "mavros", "model": file.name}
        for layout, ours, bare in (
            ("one process", [command("graph", **given)], [ros_bare.command(GRAPH)]),
            (
                "five processes",
                [command(name, **given) for name in GRAPH],
                [ros_bare.command([name]) for name in GRAPH],
            ),
        ):
            results = {"ours": live(ours, rows), "bare rclpy": live(bare, rows)}
            print(f"{layout:<16}" + "".join(f"{name:>11}" for name in results["ours"]))
            for name, figures in results.items():
                print(f"  {name:<14}" + "".join(f"{value:>11.2f}" for value in figures.values()))
            ratios = [
                a / b
                for a, b in zip(*(list(r.values())[:3] for r in results.values()), strict=True)
            ]
            print(f"  {'ratio':<14}" + "".join(f"{ratio:>11.2f}" for ratio in ratios), flush=True)


def relearn_in_flight():
    """Ten minutes are played fast; the relearn is then asked for while the rest plays live."""
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        rig.start(command("graph", from_player=True))
        published = watch(rig)
        player = rig.graph("player", rate=0).nodes["player"]
        times = {}

        def operate(stamp):
            if stamp > 603e9 and player.rate and not times:
                times["asked"] = time.time_ns()
                times["call"] = rig.ask("relearn", Relearn)
                times["call"].add_done_callback(lambda _: times.update(replied=time.time_ns()))
            elif stamp > 590e9:
                player.rate = 1.0
            if "replied" in times and time.time_ns() > times["replied"] + 1e9:
                player.ending.set()

        player.play(flight(700), operate)
        until(lambda: "replied" in times)
        outputs = np.array(sorted(published.values()))
        gap = np.diff(outputs[np.searchsorted(outputs, times["asked"]) - 1 :]).max() / 1e9
        print(f"relearn from 10 minutes: {(times['replied'] - times['asked']) / 1e9:.1f} s")
        print(f"  {times['call'].result().message}")
        print(f"  longest output gap: {gap * RATES['gnss_rate']:.2f} periods", flush=True)


def memory(hours):
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        graph = rig.start(command("graph", from_player=True))
        published, sizes, log = watch(rig), {}, flight(3600 * hours)

        def note(stamp):
            sizes[int(stamp / 600e9)] = graph.memory_info().rss / 1e6

        began = time.monotonic()
        rig.graph("player", rate=0).nodes["player"].play(log, note)
        print(f"{hours} h of flight, replayed in {time.monotonic() - began:.0f} s")
        print(f"  estimates: {len(published)} of {len(log.fixes.stamps)}")
        print("  MB after each ten minutes:", *(f"{sizes[k]:.1f}" for k in range(6 * hours)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("live", "relearn", "memory"))
    parser.add_argument("--seconds", type=float, default=60, help="length of each live run")
    parser.add_argument("--hours", type=int, default=1, help="length of the memory run")
    arguments = parser.parse_args()
    parts = {
        "live": lambda: compare(arguments.seconds),
        "relearn": relearn_in_flight,
        "memory": lambda: memory(arguments.hours),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            part()


if __name__ == "__main__":
    main()
