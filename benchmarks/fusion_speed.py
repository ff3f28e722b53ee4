"""Fusion's speed beside smsfusion's, and on each path that users call.

python -m benchmarks.fusion_speed
"""

import logging
from dataclasses import replace

from benchmarks import peers

RATE = 100.0  # Hz
SETTLED = 30.0  # s


def with_smsfusion(log, start):
    """Positions, velocities and attitudes. It cannot align in flight, so it is told the start."""
    import numpy as np
    import smsfusion

    state = np.concatenate([start.position[0], start.velocity[0], start.attitude[0], np.zeros(6)])
    sigmas = np.repeat([1.5, 0.2, 0.02, 0.2, 0.01], 3)
    ins = smsfusion.AidedINS(
        RATE,
        state,
        np.diag(sigmas**2),
        err_acc={"N": 0.08, "B": 0.1, "tau_cb": 1e4},
        err_gyro={"N": 0.002, "B": 0.005, "tau_cb": 1e4},
        nav_frame="ENU",
        ignore_bias_acc=False,
        cold_start=False,
    )
    noise = {"pos_var": np.square([1.5, 1.5, 3.0]), "vel_var": np.square([0.15, 0.15, 0.3])}
    gnss = zip(log.fixes.stamps.tolist(), log.fixes.position, log.velocities.velocity, strict=True)
    aiding = {stamp: {"pos": place, "vel": velocity} | noise for stamp, place, velocity in gnss}
    rows = np.empty((len(log.imu.stamps), 10))
    for k, stamp in enumerate(log.imu.stamps.tolist()):
        ins.update(log.imu.accel[k], log.imu.gyro[k], **aiding.get(stamp, {}))
        rows[k] = ins.x[:10]
    return rows


def against_smsfusion():
    import numpy as np

    from hybrid_estimation import fuse, simulate

    ratios = []
    for duration in (60, 300):
        flight = simulate("circuit", duration=duration, imu_rate=RATE, geodetic=False, gnss_delay=0)
        log = replace(flight.log, baro=None, mag=None)
        start, n = flight.truth_at(log.imu.stamps[:1]), len(log.imu.stamps)
        entrants = {
            "ours": lambda log=log: fuse(log).rows,
            "smsfusion": lambda log=log, start=start: with_smsfusion(log, start),
        }
        ours, theirs = (work()[int(SETTLED * RATE) :, :6] for work in entrants.values())
        apart = np.sqrt(np.mean((ours - theirs) ** 2, axis=0))
        if apart[:3].max() > 1.0 or apart[3:].max() > 0.2:
            raise SystemExit(f"the answers differ: RMS {apart} in position and velocity")
        best = peers.race(entrants, rounds=3)
        ratios.append(best["smsfusion"] / best["ours"])
        each = ", ".join(f"{name} {1e6 * seconds / n:.2f} µs" for name, seconds in best.items())
        print(f"IMU and GNSS, {n} samples: {each} a sample; ratio {ratios[-1]:.0f}")
    peers.record({"fusion": min(ratios)})


def own_paths():
    from hybrid_estimation import Fuser, fuse, read_track, simulate
    from hybrid_estimation.flight.samples import Fixes, Imu, rows_of
    from hybrid_estimation.flight.windows import Windower, airborne_stretches

    log = simulate("lawnmower", duration=1200, imu_rate=200).log
    bare = simulate("circuit", duration=12000, gnss_rate=10, fixes_only=True, geodetic=False).log
    track = read_track(bare)
    whole = {
        "20 minutes at 200 Hz, all sensors: read_track": lambda: read_track(log),
        "the same: fuse": lambda: fuse(log),
        "the same: fuse, with latitude and longitude": lambda: fuse(log).columns,
        f"{len(track)} bare fixes: read_track": lambda: read_track(bare),
        "the same: airborne_stretches": lambda: airborne_stretches(track),
    }
    for name, seconds in peers.race(whole, rounds=3).items():
        print(f"{name:50}{1e3 * seconds:8.1f} ms")

    batches = (log.velocities, log.fixes, log.baro, log.mag, log.imu)
    singles = [rows_of(b, slice(k, k + 1)) for b in batches for k in range(sum(b.stamps < 60e9))]
    singles.sort(key=lambda message: message.stamps[0])
    groups = {
        "live, mean of all messages": singles,
        "live, an IMU message": [message for message in singles if isinstance(message, Imu)],
        "live, a geodetic fix": [message for message in singles if isinstance(message, Fixes)],
        "live, windowing a point": list(track[:10000].points()),
    }
    for name, items in groups.items():
        stage = Windower if "windowing" in name else Fuser
        work = {name: lambda stage=stage, items=items: list(map(stage().add, items))}
        print(f"{name:50}{1e6 * peers.race(work)[name] / len(items):8.1f} µs")


if __name__ == "__main__":
    peers.move_in("smsfusion==1.9.1", "pygeomag", "rosbags")
    logging.disable(logging.WARNING)
    against_smsfusion()
    own_paths()
