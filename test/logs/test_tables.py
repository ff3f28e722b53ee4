"""CSV files as people, loggers and spreadsheets write them."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from climbing_turn import G, assert_recovered, climbing_turn

from hybrid_estimation import read_log
from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.logs.tables.columns import column_names, read_columns
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.settings.logs import LogSettings

T = np.arange(40) * 0.5
XYZ = np.column_stack([1200 + 12.25 * T, -T * T - 0.125, 100 + T])
HEAD = "t,x,y,z\n"
BODY = "".join(f"{t},{x},{y},{z}\n" for t, (x, y, z) in zip(T, XYZ, strict=True))
CLEAN = HEAD + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "table.csv"
        if isinstance(content, dict):
            write_table(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, LogSettings(**settings))

    return read


@pytest.mark.parametrize(
    "head",
    [
        "%time,field.latitude,field.longitude,field.altitude",
        "__time,/gps/fix/latitude,/gps/fix/longitude,/gps/fix/altitude",
        "OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [m]",
    ],
)
def test_the_message_that_an_export_names_before_each_field_is_passed_over(head, read):
    places = np.column_stack([47 + T / 1e4, 8 + T / 1e4, 100 + T])
    body = "".join(",".join(map(str, row)) + "\n" for row in np.column_stack([T, places]))
    assert np.allclose(read(f"{head}\n{body}").fixes.position, places, rtol=1e-12)
    with pytest.raises(LogError, match="--columns"):  # which of the two is not for us to guess
        read(f"{head},HOME.latitude,HOME.longitude\n" + body.replace("\n", ",47,8\n"))


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "# " + CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "german": GERMAN,
    "german thousands": re.sub(r";1(\d{3}),", r";1.\1,", GERMAN),
    "french thousands": re.sub(r";1(\d{3}),", ";1\u202f\\1,", GERMAN),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "english thousands": re.sub(r",1(\d{3}\.\d+)", r',"1,\1"', CLEAN),
    "separator line": "sep=;\n" + GERMAN,
    "title": 'Flight 7, "north field",,\nExported,2024-05-17,,\n\n' + CLEAN,
    "latin-1 title": "Flug über Zürich\n".encode("latin-1") + CLEAN.encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "trailing commas": HEAD + BODY.replace("\n", ",,\n"),
    "unnamed index": "".join(f"{i or ''},{line}" for i, line in enumerate(CLEAN.splitlines(True))),
    "other names": "Time [s], Pos X (m),POS_Y,z_m\n" + BODY,
    "units row": HEAD + "s,m,m,m\n" + BODY,
    "minus sign": CLEAN.replace("-", "−"),
    "footer": CLEAN + "Total,1,2,3\n",
    "header again": CLEAN.replace("\n10.0,", f"\n{HEAD}10.0,"),
    "newest first": HEAD + "".join(reversed(BODY.splitlines(True))),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form, read):
    fixes = read(SAVED[form]).fixes
    assert np.array_equal(fixes.stamps, T * 1e9)
    assert np.array_equal(fixes.position, XYZ)
    assert not fixes.geodetic


def timed(names, write):
    """A table whose time runs over midnight into 18 May 2024."""
    moments = (datetime(2024, 5, 17, 23, 59, 50) + timedelta(seconds=t) for t in T)
    return f"{names},x,y\n" + "".join(f"{write(m)},{i},{i * i}\n" for i, m in enumerate(moments))


START = 1_715_990_390


def unix(moment):
    return (moment - datetime(1970, 1, 1)).total_seconds()


@pytest.mark.parametrize(
    ("names", "write", "start"),
    [
        ("time", datetime.isoformat, START),
        ("time", lambda m: f"{m + timedelta(hours=2)}+02:00", START),
        ("timestamp", lambda m: f"{m:%d.%m.%Y %H:%M:%S.%f}", START),
        ("datetime(utc)", lambda m: f"{m:%m/%d/%y %I:%M:%S.%f %p}", START),
        ("time", lambda m: f"{m:%d %b %Y %H:%M:%S.%f}", START),
        ("Date,Time", lambda m: f"{m:%d/%m/%Y,%H:%M:%S.%f}", START),
        ("time", lambda m: f"{m:%H:%M:%S.%f}", 86_390),
        ("time", lambda m: f"{m:%M:%S.%f}", 3590),
        ("time", lambda m: unix(m) / 86_400 + 25_569, START),
        ("timestamp", lambda m: int(unix(m) * 1e3), START),
        ("%time", lambda m: int(unix(m) * 10) * 10**8, START),
        ("TimeUS", lambda m: int((unix(m) - START) * 1e6), 0),
        ("millis", lambda m: int((unix(m) - START) * 1e3), 0),
    ],
)
def test_times_are_read_in_any_spelling(names, write, start, read):
    assert np.array_equal(read(timed(names, write)).fixes.stamps - start * 10**9, T * 1e9)


def test_an_ambiguous_date_is_refused_until_the_order_is_given(read):
    table = "time,x,y\n" + "".join(f"01/02/2024 10:00:0{i},{i},0\n" for i in range(5))
    with pytest.raises(LogError, match=r"line 2 .*--date-order"):
        read(table)
    first = [read(table, date_order=order).fixes.stamps[0] for order in ("mdy", "dmy")]
    assert first[1] - first[0] == 30 * 86_400 * 10**9


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BODY, "no row of column names"),
        (HEAD, "no row of column names"),
        (CLEAN.encode("utf-16"), "CSV in UTF-8"),
        ("t,a,b,c\n" + BODY, "needs latitude,longitude or x,y.*'a', 'b', 'c'"),
        ("n,x,y,z\n" + BODY, "needs a time column"),
        ("t,x (yd),y (yd),z\n" + BODY, r"unit of 'x \(yd\)' is not known"),
        ("t,lat,lon,z\n" + BODY, "not decimal degrees"),
        ('t,x,y\n1,"1,234",5\n2,"1,334",6\n', "line 2 has '1,234'.*decimals or thousands"),
        ("time,x,y\n1000,1,5\n1200,2,6\n1400,3,7\n", "steps by 200.*--time-unit"),
        (CLEAN.replace(",-", ",about -"), "line 2 has 'about -0.125' under 'y'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(content, cause, read):
    with pytest.raises(LogError, match=cause):
        read(content)


def test_names_and_units_can_be_given(read):
    log = read(
        "Zeit,Ost,Nord,Höhe\n" + BODY,
        columns="t=zeit,x=Ost,y=Nord,z=Höhe",
        time_unit="ms",
        altitude_unit="ft",
    )
    assert np.array_equal(log.fixes.stamps, T * 1e6)
    assert np.allclose(log.fixes.position, XYZ * [1, 1, 0.3048])
    with pytest.raises(SettingError, match="the quantities are t, "):
        read(CLEAN, columns="when=t")


def track(turn, **more):
    names = ("latitude", "longitude", "altitude")
    columns = {"t": turn.stamps / 1e9, **dict(zip(names, turn.place.T, strict=True)), **more}
    return {name: values[turn.slow] for name, values in columns.items()}


def test_velocity_comes_only_from_columns_of_certain_meaning(read, turn):
    east, north, _ = turn.velocity.T
    for columns in (
        {"true_ve": east, "true_vn": north, "true_vx": east, "true_vy": north},
        {"vx": east, "vy": north},
        {"speed": turn.speed, "course": turn.course},
        {"speed_m_s": turn.speed, "heading_deg": turn.course},
        {"ve": north, "vn": east},
        {"ve": east * 3.6, "vn": north * 3.6},
    ):
        assert read(track(turn, **columns)).velocities is None, list(columns)
    for columns in (
        {"vel_e": east, "vel_n": north, "vel_d": -turn.velocity[:, 2]},
        {"Speed (km/h)": turn.speed * 3.6, "Course (°)": turn.course},
    ):
        assert_recovered(read(track(turn, **columns)), turn, "fixes velocities")


def test_a_fault_in_a_column_that_can_be_spared_costs_only_that_column(read, turn):
    log = read(track(turn, **{"pressure (atm)": turn.pressure / 101_325}))
    assert_recovered(log, turn, "fixes")
    assert log.baro is None
    assert log.notes[0].startswith("'pressure (atm)' is unused")


def test_a_receivers_whole_numbers_are_read_but_their_altitude_needs_a_unit(read, turn):
    lat, lon, alt = np.round(turn.place[turn.slow] * [1e7, 1e7, 1e3]).astype(int).T
    table = {"t": turn.stamps[turn.slow] / 1e9, "lat": lat, "lon": lon}
    assert_recovered(read(table | {"alt_mm": alt}), turn, "fixes")
    assert np.isnan(read(table | {"alt": alt}).fixes.position[:, 2]).all()


def test_rows_without_a_fix_are_left_out(read, turn):
    table = track(turn, fix_type=np.where(np.arange(len(turn.stamps)) < 50, 1, 3))
    table["latitude"][-1] = table["longitude"][-1] = 0
    assert np.array_equal(read(table).fixes.stamps, turn.stamps[turn.slow][5:-1])


def test_a_slow_track_with_rounded_positions_keeps_every_row(read):
    t = np.arange(200.0)
    assert len(read({"t": t, "x": np.round(t / 3), "y": np.round(t / 7)}).fixes.stamps) == 200


def test_the_motion_gives_away_the_units_that_a_card_does_not_name(read):
    turn = climbing_turn(seconds=30)
    held = turn.slow[np.arange(len(turn.stamps)) // 10]
    values = np.hstack([np.degrees(turn.gyro), turn.accel / G, turn.place[held]])
    names = ["gx", "gy", "gz", "ax", "ay", "az", "lat", "lon", "alt"]
    log = read({"time": turn.stamps // 10**6, **dict(zip(names, values.T, strict=True))})
    assert_recovered(log, turn, "imu fixes")
    assert len(log.notes) == 4


def test_columns_survive_a_round_trip(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 10_000)) * [[1], [1e-9], [1e6]]
    values[0, ::7] = np.nan
    t = 1_700_000_000.000001 + np.arange(10_000) / 200
    write_table(
        tmp_path / "a.csv", {"t": t, "T": values[0], "Volts (V)": values[1], "u": values[2]}
    )
    assert column_names(tmp_path / "a.csv") == ["t", "T", "Volts (V)", "u"]
    columns = read_columns(tmp_path / "a.csv", ["T", "volts", "u"])
    assert np.abs(columns.pop("t") - t).max() < 1e-6
    np.testing.assert_allclose(list(columns.values()), values, rtol=1e-11)
    with pytest.raises(LogError, match="no column 'v'; the columns are 't'"):
        read_columns(tmp_path / "a.csv", ["v"])


@pytest.mark.parametrize(
    "text", ["curvature\n0.5\n-0.25\n1\n", "Curvature\r\n0,5\r\n-0,25\r\n1\r\n"]
)
def test_a_single_column_needs_no_time(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    columns = read_columns(tmp_path / "a.csv", ["curvature"])
    assert {name: v.tolist() for name, v in columns.items()} == {"curvature": [0.5, -0.25, 1]}


def test_written_text_stays_text(capsys):
    write_table(None, {"=name": ["=1+1", 'a,"b"', "100%"], "n": [-1, 2, 3]})
    assert capsys.readouterr().out == '\'=name,n\n\'=1+1,-1\n"a,""b""",2\n100%,3\n'
