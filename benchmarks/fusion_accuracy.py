"""How well fusion does on real logs, on BROAD and in a long turn, with default settings.

python -m benchmarks.fusion_accuracy [DATA_FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hybrid_estimation import fuse, simulate
from hybrid_estimation.flight.arrays import to_seconds, to_stamps
from hybrid_estimation.flight.samples import LOG_FIELDS, Imu, Mag, SensorLog, rows_of
from hybrid_estimation.logs.reading import read_log

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LOGS = {
    "plane43_aerobatic_p23": "ardupilot/plane43_aerobatic_p23.bin",
    "px4_quad_figure8": "ulog/px4_quad_figure8.ulg",
    "copter33_log171": "ardupilot/copter33_log171.bin",
    "x8_mavros": "bags/x8_mavros",
}
OUTAGE, SETTLING, STARTS = 5.0, 30.0, 12  # s, s, starts in each log
BROAD_RATE = 2000 / 7  # Hz


def rotations(quaternions):
    return Rotation.from_quat(np.roll(quaternions, -1, axis=-1))


def attitude_errors(estimate, reference):
    """Tilt and heading errors in degrees: the two parts of the world-frame error rotation."""
    _, _, z, w = (rotations(estimate) * rotations(reference).inv()).as_quat().T
    return np.degrees([2 * np.arccos(np.minimum(np.hypot(w, z), 1)), 2 * np.arctan(z / w)])


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=-1))


def attitude_at(fused, t):
    """Interpolated between the neighbouring rows."""
    own = fused.t
    after = np.clip(np.searchsorted(own, t), 1, len(own) - 1)
    share = ((t - own[after - 1]) / (own[after] - own[after - 1]))[:, None]
    return (1 - share) * fused.attitude[after - 1] + share * fused.attitude[after]


def kept(log, keep, names=None):
    """The log with only those samples of the named sensors whose time passes ``keep``."""
    batches = {name: getattr(log, name) for name in names or LOG_FIELDS.values()}
    cut = {name: rows_of(b, keep(to_seconds(b.stamps))) for name, b in batches.items() if b}
    return replace(log, **cut)


def between(log, start, end):
    return kept(log, lambda t: (t >= start) & (t <= end))


def real_flight(data, name):
    """The log without the autopilot's estimate, and that estimate as rows of t, qw, qx, qy, qz."""
    reference = np.loadtxt(data / "reference" / f"{name}.attitude.csv", delimiter=",", skiprows=1)
    return replace(read_log(data / LOGS[name]), odometry=None), reference


def agreement(log, reference):
    """RMS tilt and heading difference from the reference."""
    return rms(attitude_errors(attitude_at(fuse(log), reference[:, 0]), reference[:, 1:]))


def drifts(log, reference, spacing=5.0):
    """Horizontal distance from the last withheld fix, for outages all through the flight."""
    whole = fuse(log)
    fix_times = to_seconds(log.fixes.stamps)
    places = whole.track.origin.to_local(log.fixes.position)
    distances = []
    for start in np.arange(reference[0, 0], reference[-1, 0] - OUTAGE, spacing):
        row = np.searchsorted(fix_times, start + OUTAGE)
        moment = fix_times[row] - whole.gnss_delay
        blind = kept(log, lambda t, a=moment - OUTAGE: t <= a + whole.gnss_delay, ["fixes"])
        fused = fuse(between(blind, -np.inf, moment + 0.2))
        reckoned = [np.interp(moment, fused.t, axis) for axis in fused.position.T[:2]]
        distances.append(np.hypot(*(reckoned - places[row, :2])))
    return np.array(distances)


def start_errors(log, reference, starts=STARTS):
    """The whole attitude error in degrees, 30 s after each of some starts in flight."""
    errors = []
    for start in np.linspace(reference[0, 0], reference[-1, 0] - SETTLING, starts):
        row = reference[[np.searchsorted(reference[:, 0], start + SETTLING - 1e-3)]]
        fused = fuse(between(log, start, row[0, 0] + 0.1))
        difference = rotations(attitude_at(fused, row[:, 0])) * rotations(row[:, 1:]).inv()
        errors.append(np.degrees(difference.magnitude()[0]))
    return np.array(errors)


def vqf_attitude(imu, rate):
    from vqf import VQF

    gyro, accel = np.ascontiguousarray(imu.gyro), np.ascontiguousarray(imu.accel)
    return VQF(1 / rate).updateBatch(gyro, accel)["quat6D"]


def broad_inclinations(path):
    """RMS inclination error against optical truth: ours, and vqf's."""
    import h5py

    with h5py.File(path) as trial:
        gyro, accel, field, truth = (
            np.array(trial[name], dtype=float)
            for name in ("imu_gyr", "imu_acc", "imu_mag", "opt_quat")
        )
        scored = np.array(trial["movement"], dtype=bool).ravel() & np.isfinite(truth).all(axis=1)
    imu = Imu(to_stamps(np.arange(len(gyro)) / BROAD_RATE), gyro, accel)
    ours = fuse(SensorLog(path.name, imu, mag=Mag(imu.stamps, field))).attitude
    estimates = ours, vqf_attitude(imu, BROAD_RATE)
    return [rms(attitude_errors(each[scored], truth[scored])[0]) for each in estimates]


def long_turn(seed):
    """A flight that banks 30° for over a minute, and the rows of its IMU inside that turn."""
    radius = 20**2 / (9.80665 * np.tan(np.radians(30)))
    flight = simulate("loiter", seed=seed, turn_radius=radius, duration=82)
    return flight, to_seconds(flight.log.imu.stamps) >= 22


def long_turn_tilts(seed):
    """The largest tilt error in the turn: ours, and vqf's."""
    flight, turning = long_turn(seed)
    truth = flight.truth_at(flight.log.imu.stamps).attitude[turning]
    estimates = fuse(flight.log).attitude, vqf_attitude(flight.log.imu, 100)
    return [attitude_errors(each[turning], truth)[0].max() for each in estimates]


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else DATA
    ours, theirs = np.max([long_turn_tilts(seed) for seed in range(10)], axis=0)
    print(f"60 s at 30° of bank, worst tilt error of 10 flights: {ours:.2f}° (vqf {theirs:.1f}°)")
    if not data.is_dir():
        print(f"The public logs are not in {data}; give their folder for the other figures.")
        return
    print(f"\n{'log':24}tilt°  heading°  no compass°  drift m  delay ms  starts  no compass")
    for name in LOGS:
        log, reference = real_flight(data, name)
        blind = replace(log, mag=None)
        tilt, heading = agreement(log, reference)
        good = [np.sum(start_errors(each, reference) < 15) for each in (log, blind)]
        print(
            f"{name:24}{tilt:5.2f}{heading:10.2f}{agreement(blind, reference)[1]:13.2f}"
            f"{np.median(drifts(log, reference)):9.2f}{1000 * fuse(log).gnss_delay:10.0f}"
            f"{good[0]:5d}/{STARTS}{good[1]:9d}/{STARTS}"
        )
    print(f"\n{'BROAD trial':44}inclination°  vqf°")
    for path in sorted((data / "imu").glob("broad_*.hdf5")):
        ours, theirs = broad_inclinations(path)
        print(f"{path.stem:44}{ours:12.2f}{theirs:6.2f}")


if __name__ == "__main__":
    main()
