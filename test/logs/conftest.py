import autopilot_logs
import pytest
from bridge_messages import published, write_bag
from climbing_turn import climbing_turn


def _bag_file(bridge="mavros", **how):
    def write(path, turn):
        rows = published(bridge, turn, how.get("release", "1.15"))
        write_bag(path, rows, **how)
        return next(path.glob(f"{path.name}*")) if path.is_dir() else path

    return write


WRITERS = {
    "mcap": _bag_file(),
    "mcap-zstd-chunks": _bag_file(compression="STORAGE"),
    "mcap-zstd-file": _bag_file(compression="FILE"),
    "mcap-px4": _bag_file("px4"),
    "db3": _bag_file(storage="SQLITE3"),
    "db3-zstd-file": _bag_file(storage="SQLITE3", compression="FILE"),
    "db3-zstd-messages": _bag_file(storage="SQLITE3", compression="MESSAGE"),
    "ros1": _bag_file(release="ros1"),
    "ros1-bz2": _bag_file(release="ros1", compression="BZ2"),
    "ros1-lz4": _bag_file(release="ros1", compression="LZ4"),
    "ulog": autopilot_logs.write_ulog,
    "ulog-old": lambda path, turn: autopilot_logs.write_ulog(path, turn, old=True),
    "ulog-nested": lambda path, turn: autopilot_logs.write_ulog(path, turn, nested=True),
    "dataflash": autopilot_logs.write_dataflash,
    "dataflash-text": lambda path, turn: autopilot_logs.write_dataflash(path, turn, text=True),
    "tlog-1": lambda path, turn: autopilot_logs.write_tlog(path, turn, version=1),
    "tlog-2": autopilot_logs.write_tlog,
    "tlog-signed": lambda path, turn: autopilot_logs.write_tlog(path, turn, signed=True),
    "card": autopilot_logs.write_card,
    "card-held": lambda path, turn: autopilot_logs.write_card(path, turn, held=True),
}


@pytest.fixture(scope="session")
def turn():
    return climbing_turn()


@pytest.fixture(scope="session", params=WRITERS)
def recording(request, turn, tmp_path_factory):
    """The turn as one file of each format, named after the format."""
    return WRITERS[request.param](tmp_path_factory.mktemp("log") / request.param, turn)
