"""A flight as ULog, DataFlash, telemetry log and logger's card, written from their layouts."""

import struct

import numpy as np
from climbing_turn import FRD, NED, G
from pymavlink.dialects.v10 import common as mavlink1
from pymavlink.dialects.v20 import common as mavlink2

_ULOG_CODES = {"uint64_t": "Q", "double": "d", "float": "f", "int32_t": "i", "uint8_t": "B"}
_GNSS_RENAMES = (
    *(("_deg", ""), ("msl_m", "msl"), ("s_variance_m_s", "speed_accuracy")),
    *(("n_m_s", "north"), ("e_m_s", "east"), ("d_m_s", "down")),
)
_DATAFLASH_CODES = {"L": ("i", 1e7), "e": ("i", 100), "c": ("h", 100), "C": ("H", 100)}


def write_ulog(path, turn, old=False, nested=False):
    """With the fields of 1.15, those from before 1.8, or the ``nested`` report of late 2026."""
    n, ones = len(turn.stamps), np.ones(len(turn.stamps))
    place = turn.place * ([1e7, 1e7, 1e3] if old else 1)
    names = "int32_t lat;int32_t lon;int32_t alt"
    if not old:
        names = "double latitude_deg;double longitude_deg;double altitude_msl_m"
    imu = "float[3] gyro_rad;float[3] accelerometer_m_s2", [turn.gyro @ FRD, turn.accel @ FRD]
    topics = {
        "sensor_combined": imu,
        "vehicle_gps_position": (
            f"{names};float vel_n_m_s;float vel_e_m_s;float vel_d_m_s;float eph;float epv;"
            "float s_variance_m_s;uint8_t fix_type;uint8_t vel_ned_valid",
            [place, turn.velocity @ NED, np.outer(ones, [2, 3, 0.2, 3, 1])],
        ),
        "vehicle_attitude": ("float[4] q", [np.roll(turn.ned_attitude.as_quat(), 1, 1)]),
        "vehicle_local_position": (
            "double ref_lat;double ref_lon;float ref_alt;float x;float y;float z;float vx;float vy;"
            "float vz;uint8_t xy_valid;uint8_t v_xy_valid;uint8_t xy_global",
            [
                np.outer(ones, list(vars(turn.origin).values())),
                *(turn.local @ NED, turn.velocity @ NED, ones, ones, ones),
            ],
        ),
    }
    if old:
        held = turn.slow[np.searchsorted(turn.slow, np.arange(n), "right") - 1]
        age = (turn.stamps[held] - turn.stamps) // 1000
        topics["sensor_combined"] = (
            f"{imu[0]};int32_t magnetometer_timestamp_relative;float[3] magnetometer_ga;"
            "int32_t baro_timestamp_relative;float baro_alt_meter",
            [*imu[1], age, turn.field[held] @ FRD * 1e4, age, turn.place[held, 2]],
        )
    else:
        topics["vehicle_air_data"] = "float baro_pressure_pa", [turn.pressure]
        topics["vehicle_magnetometer"] = "float[3] magnetometer_ga", [turn.field @ FRD * 1e4]

    def record(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    head, subscriptions, records = [b"ULog\x01\x12\x35\x01" + bytes(8)], [], []
    if nested:
        fields, columns = topics.pop("vehicle_gps_position")
        for before, after in _GNSS_RENAMES:
            fields = fields.replace(before, after)
        topics["vehicle_gnss"] = f"uint64_t timestamp;{fields}", [ones, *columns]
    for number, (name, (fields, columns)) in enumerate(topics.items()):
        if name == "vehicle_gnss":
            head.append(record(b"F", f"sensor_gnss:{fields};".encode()))
        declared = "sensor_gnss receiver" if name == "vehicle_gnss" else fields
        head.append(record(b"F", f"{name}:uint64_t timestamp;{declared};".encode()))
        subscriptions.append(record(b"A", struct.pack("<BH", 0, number) + name.encode()))
        kinds = [field.split()[0].rstrip("]").partition("[") for field in fields.split(";")]
        codes = "".join(_ULOG_CODES[kind] * int(count or 1) for kind, _, count in kinds)
        table = np.column_stack([turn.stamps // 1000, *columns])
        for row in range(n) if name == "sensor_combined" else turn.slow:
            records.append((row, record(b"D", _packed(f"HQ{codes}", [number, *table[row]]))))
    path.write_bytes(b"".join([*head, *subscriptions, *_in_order(records)]))
    return path


def write_dataflash(path, turn, text=False):
    """With two IMUs, of which the first is unhealthy."""
    ones = np.ones(len(turn.stamps))
    angles = turn.ned_attitude.as_euler("ZYX", degrees=True)[:, ::-1]
    angles[:, 2] %= 360
    imu = "BffffffB", "I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ,GH"
    kinds = [
        ("IMU", *imu, [0 * ones, turn.gyro * 0, turn.accel * 0, 0 * ones]),
        ("IMU", *imu, [ones, turn.gyro @ FRD, turn.accel @ FRD, ones]),
        (
            *("GPS", "BLLefff", "Status,Lat,Lng,Alt,Spd,GCrs,VZ"),
            [3 * ones, turn.place, turn.speed, turn.course, -turn.velocity[:, 2]],
        ),
        ("GPA", "CCC", "HAcc,VAcc,SAcc", [np.outer(ones, [2, 3, 0.2])]),
        ("BARO", "f", "Press", [turn.pressure]),
        ("MAG", "hhh", "MagX,MagY,MagZ", [turn.field @ FRD * 1e7]),
        ("POS", "LLf", "Lat,Lng,Alt", [turn.place]),
        (
            *("XKF1", "ccCffffff", "Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD"),
            [angles, turn.velocity @ NED, turn.local @ NED],
        ),
    ]
    head, records = {}, []
    for name, letters, labels, columns in kinds:
        letters, labels = f"Q{letters}", f"TimeUS,{labels}"
        codes, factors = zip(*(_DATAFLASH_CODES.get(c, (c, 1)) for c in letters), strict=True)
        codes, number = "".join(codes), list(dict.fromkeys(k[0] for k in kinds)).index(name)
        size = 3 + struct.calcsize(f"<{codes}")
        texts = (name.encode(), letters.encode(), labels.encode())
        head[name] = b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, size, *texts)
        if text:
            head[name] = f"FMT, {number}, {size}, {name}, {letters}, {labels}\r\n".encode()
        table = np.column_stack([turn.stamps // 1000, *columns])
        for row in range(len(ones)) if name == "IMU" else turn.slow:
            if text:
                body = f"{name}, {', '.join(f'{v:.11g}' for v in table[row].tolist())}\r\n".encode()
            else:
                body = bytes([0xA3, 0x95, number]) + _packed(codes, table[row] * factors)
            records.append((row, body))
    path.write_bytes(b"".join([*head.values(), *_in_order(records)]))
    return path


def write_tlog(path, turn, version=2, signed=False):
    """GNSS is stamped in Unix time, and a second vehicle shares the link."""
    dialect = mavlink2 if version == 2 else mavlink1
    link, stranger = dialect.MAVLink(None, 7, 1), dialect.MAVLink(None, 3, 1)
    if signed:
        link.signing.secret_key, link.signing.sign_outgoing = bytes(32), True
    epoch, slow, frames = 1_700_000_000 * 10**6, set(turn.slow.tolist()), []
    raw = np.hstack([turn.accel @ FRD / G * 1e3, turn.gyro @ FRD * 1e3, turn.field @ FRD * 1e7])
    for row, time in enumerate((turn.stamps // 1000).tolist()):
        messages = [link.raw_imu_encode(time, *map(round, raw[row]))]
        received = struct.pack(">Q", epoch + time)
        if row in slow:
            place = [round(v) for v in turn.place[row] * [1e7, 1e7, 1e3]]
            motion = round(turn.speed[row] * 100), round(turn.course[row] * 100)
            ned = (round(v * 100) for v in NED @ turn.velocity[row])
            angles = turn.ned_attitude[row].as_euler("ZYX")[::-1]
            messages += [
                link.gps_raw_int_encode(epoch + time, 3, *place, 100, 100, *motion, 12),
                link.scaled_pressure_encode(time // 1000, turn.pressure[row] / 100, 0, 0),
                link.attitude_encode(time // 1000, *angles, 0, 0, 0),
                link.global_position_int_encode(time // 1000, *place, 0, *ned, 0),
            ]
            other = stranger.gps_raw_int_encode(time, 3, 1, 1, 1, 100, 100, 0, 0, 12)
            frames.append(received + other.pack(stranger))
        frames += [received + message.pack(link) for message in messages]
    path.write_bytes(b"".join(frames))
    return path


def write_card(path, turn, held=False):
    """A logger's CSV. Between their readings the slow sensors are empty, or ``held``."""
    slow = np.column_stack([turn.place, turn.velocity, turn.pressure / 100, turn.field * 1e6])
    latest = turn.slow[np.searchsorted(turn.slow, np.arange(len(slow)), "right") - 1]
    slow = np.where((latest == np.arange(len(slow)))[:, None] | held, slow[latest], np.nan)
    table = np.column_stack([turn.stamps // 10**6, np.degrees(turn.gyro), turn.accel / G, slow])
    names = (
        "time_ms,Gyro X (deg/s),Gyro Y (deg/s),Gyro Z (deg/s),acc_x_g,acc_y_g,acc_z_g,Lat,Lon,"
        "Alt [m],vel_e,vel_n,vel_u,pressure_hPa,mx (µT),my (µT),mz (µT)"
    )
    rows = (",".join(f"{v:.10g}" if v == v else "" for v in row) for row in table.tolist())
    path.write_text("\n".join([names, *rows, ""]), encoding="utf-8")
    return path


def _packed(codes, values):
    typed = (v if code in "fd" else round(v) for code, v in zip(codes, values, strict=True))
    return struct.pack(f"<{codes}", *typed)


def _in_order(records):
    return [body for _, body in sorted(records, key=lambda record: record[0])]
