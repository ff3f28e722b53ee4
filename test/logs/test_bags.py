"""The ways in which bags come: split, bare, crashed, and full of other things."""

import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace

import mcap.writer
import numpy as np
import pytest
from bridge_messages import PX4_GPS, PX4_TYPES, build, published, store, write_bag
from climbing_turn import assert_recovered, climbing_turn
from rosbags import rosbag2

from hybrid_estimation import read_log
from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.settings.logs import LogSettings


@pytest.fixture(scope="module")
def rows(turn):
    return published("standard", turn)


def restamped(rows, topic, change):
    def stamp(message, time):
        moment = build(store(), "builtin_interfaces/msg/Time", divmod(change(time), 10**9))
        return replace(message, header=replace(message.header, stamp=moment))

    return [(name, t, stamp(m, t) if name == topic else m) for name, t, m in rows]


def as_humble_records(bag):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database:
        database.execute("DROP TABLE message_definitions")
    return bag


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_split_bag_without_metadata_is_read_in_order(storage, rows, turn, tmp_path):
    (tmp_path / "bag").mkdir()
    for number, part in enumerate(np.array_split(np.arange(len(rows)), 12)):
        written = write_bag(tmp_path / f"part{number}", [rows[i] for i in part], storage)
        file = next(written.glob("part*"))
        file.rename(tmp_path / "bag" / f"flight_{number}{file.suffix}")
    assert_recovered(read_log(tmp_path / "bag"), turn)


def test_standard_types_need_no_definitions(rows, turn, tmp_path):
    bag = as_humble_records(write_bag(tmp_path / "bag", rows, "SQLITE3"))
    bag = bag.rename(tmp_path / "my bag #1?")
    assert_recovered(read_log(bag / "metadata.yaml"), turn)


def test_px4_definitions_come_from_a_folder_or_the_workspace(turn, tmp_path, monkeypatch):
    bag = as_humble_records(write_bag(tmp_path / "bag", published("px4", turn), "SQLITE3"))
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    with pytest.raises(LogError, match="--message-folder"):
        read_log(bag)
    folder = tmp_path / "share/px4_msgs/msg"
    folder.mkdir(parents=True)
    for name, text in (PX4_TYPES | {"SensorGps": PX4_GPS["1.15"]}).items():
        (folder / f"{name}.msg").write_text(text)
    assert_recovered(read_log(bag, LogSettings(message_folder=str(folder))), turn)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    assert_recovered(read_log(bag), turn)
    (folder / "SensorGps.msg").write_text(PX4_GPS["1.14"])
    with pytest.raises(LogError, match="do not fit the definition of px4_msgs/msg/SensorGps"):
        read_log(bag)


def test_messages_left_in_the_journal_are_read_without_touching_the_bag(rows, turn, tmp_path):
    file = next(write_bag(tmp_path / "bag", rows, "SQLITE3").glob("*.db3"))
    with closing(sqlite3.connect(file)) as database:
        late = database.execute("SELECT * FROM messages WHERE id > 100").fetchall()
        with database:
            database.execute("DELETE FROM messages WHERE id > 100")
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late)
        crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert_recovered(read_log(crashed), turn)
    assert before == {path: path.read_bytes() for path in crashed.iterdir()}


def test_a_nested_px4_definition_is_found_beside_its_parent(turn, tmp_path):
    bag = as_humble_records(write_bag(tmp_path / "bag", published("px4-gnss", turn), "SQLITE3"))
    for name, text in PX4_TYPES.items():
        (tmp_path / f"{name}.msg").write_text(text)
    assert_recovered(read_log(bag, LogSettings(message_folder=str(tmp_path))), turn)


def test_a_database_that_lost_its_tree_gives_the_messages_on_its_leaves(tmp_path):
    turn = climbing_turn(seconds=35, rate=200)  # enough for a tree of three levels
    rows = [row for row in published("standard", turn) if row[0] == "/imu/data"]
    file = next(write_bag(tmp_path / "bag", rows, "SQLITE3").glob("*.db3"))
    file.write_bytes(file.read_bytes()[: 1 << 20])
    imu = read_log(file).imu
    assert len(imu.stamps) > 2500
    assert np.array_equal(imu.gyro, turn.gyro[: len(imu.stamps)])


def written_by_the_reference_library(path, rows, **how):
    with path.open("wb") as stream:
        writer, channels = mcap.writer.Writer(stream, chunk_size=1 << 14, **how), {}
        writer.start(profile="ros2")
        for topic, stamp, message in rows:
            kind = message.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(
                channels[topic], stamp, bytes(store().serialize_cdr(message, kind)), 0
            )
        writer.finish()
    return path


@pytest.mark.parametrize("compression", ["ZSTD", "LZ4", "NONE", "unchunked"])
def test_mcap_of_every_kind_is_read(compression, rows, turn, tmp_path):
    how = {"use_chunking": False}
    if compression != "unchunked":
        how = {"compression": mcap.writer.CompressionType[compression]}
    log = read_log(written_by_the_reference_library(tmp_path / "a.mcap", rows, **how))
    assert_recovered(log, turn)
    assert not log.notes


def test_a_checksum_keeps_a_changed_value_out(rows, turn, tmp_path):
    plain = mcap.writer.CompressionType.NONE
    path = written_by_the_reference_library(tmp_path / "a.mcap", rows, compression=plain)
    path.write_bytes(path.read_bytes().replace(turn.gyro[200].tobytes(), np.ones(3).tobytes()))
    log = read_log(path)
    assert log.notes == ("damaged chunks that were left out: 1",)
    assert np.array_equal(log.imu.gyro, turn.gyro[np.searchsorted(turn.stamps, log.imu.stamps)])


def test_a_damaged_chunk_is_left_out_and_the_rest_is_read(tmp_path):
    turn = climbing_turn()
    rows = published("standard", turn, "ros1")
    bag = write_bag(tmp_path / "a.bag", rows, compression="BZ2", release="ros1")
    data = bytearray(bag.read_bytes())
    data[data.index(b"BZh9", len(data) // 2) + 200] ^= 0xFF
    bag.write_bytes(data)
    log = read_log(bag)
    assert "damaged chunks that were left out: 1" in log.notes
    assert 0.8 * len(turn.stamps) < len(log.imu.stamps) < len(turn.stamps)
    assert np.array_equal(log.imu.gyro, turn.gyro[np.searchsorted(turn.stamps, log.imu.stamps)])


@pytest.mark.parametrize(("storage", "compression"), [("MCAP", "STORAGE"), ("SQLITE3", "NONE")])
def test_images_cost_no_memory(storage, compression, rows, turn, tmp_path):
    image = build(store(), "sensor_msgs/msg/Image", {"data": np.zeros(6_000_000, np.uint8)})
    mixed = sorted(rows + [("/camera", t, image) for _, t, _ in rows[::100]], key=lambda r: r[1])
    bag = write_bag(tmp_path / "bag", mixed, storage, compression)
    assert_recovered(read_log(bag), turn)
    tracemalloc.start()
    read_log(bag)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.data.nbytes / 2


@pytest.mark.parametrize("change", [lambda t: 0, lambda t: t + 1_700_000_000 * 10**9])
def test_a_topic_without_stamps_or_on_another_clock_is_tied_to_the_imu(
    change, rows, turn, tmp_path
):
    log = read_log(write_bag(tmp_path / "bag", restamped(rows, "/gps/fix", change)))
    assert_recovered(log, turn)
    assert log.notes[0].startswith("/gps/fix")


@pytest.mark.parametrize("little_endian", [True, False])
def test_frame_names_of_any_length_and_either_byte_order_decode(little_endian, turn, tmp_path):
    kind, types = "sensor_msgs/msg/Imu", store()
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        connection = writer.add_connection("/imu", kind, typestore=types)
        for row, stamp in enumerate(turn.stamps.tolist()):
            down = row % 2
            signs = [1, -1, -1] if down else 1
            values = {
                "header": {
                    "stamp": divmod(stamp, 10**9),
                    "frame_id": "é" * (row % 41) + "_ned" * down,
                },
                "angular_velocity": turn.gyro[row] * signs,
                "linear_acceleration": turn.accel[row] * signs,
            }
            data = types.serialize_cdr(
                build(types, kind, values), kind, little_endian=little_endian
            )
            writer.write(connection, stamp, data)
    assert np.array_equal(read_log(tmp_path / "bag").imu.gyro, turn.gyro)


def test_a_named_topic_that_is_missing_is_refused_with_those_there_are(rows, tmp_path):
    with pytest.raises(SettingError, match=r"/imu0 has no messages.*/imu/data \(sensor_msgs"):
        read_log(write_bag(tmp_path / "bag", rows), LogSettings(imu_topic="/imu0"))
