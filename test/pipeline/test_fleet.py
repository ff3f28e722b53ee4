import json
import logging
import os
from pathlib import Path

import pytest
from aircraft_cases import survey_model

import hybrid_estimation as he
from hybrid_estimation.cli.main import main
from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.pipeline import fleet
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.simulation.scenarios import lawnmower


@pytest.fixture
def flights(tmp_path):
    (folder := tmp_path / "flights").mkdir()
    for seed in range(3):
        x, y = (scenario := lawnmower(seed)).measurements.T
        t = [k * scenario.dt for k in range(len(x))]
        write_table(folder / f"{seed}.csv", {"t": t, "x": x, "y": y})
    return folder


def test_a_folder_gives_each_log_once_and_bags_whole(tmp_path):
    logs = ["a/1.ULG", "a/b/2.bin", "loose/x_1.mcap", "loose/x_2.mcap"]
    bags = ["bag/metadata.yaml", "bag/any.db3", "crashed/crashed_0.mcap", "crashed/crashed_1.mcap"]
    for name in (*logs, *bags, "a/._1.ULG", ".trash/3.ulg", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = fleet.over_logs(Path, [tmp_path, tmp_path / logs[0]], FleetSettings())
    assert sorted(found) == sorted(tmp_path / name for name in (*logs, "bag", "crashed"))


def test_results_saved_beside_their_logs_are_not_flights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    he.simulate("lawnmower", legs=2, imu_rate=20).save(log := tmp_path / "log.csv")
    he.save_model(survey_model(), "m.json")
    for command in (
        "track log.csv -o t.csv",
        "fuse log.csv -o f.csv",
        "manoeuvres log.csv --model m.json -o m.csv --smoothed s.csv",
        "mobility log.csv --switches w.csv",
    ):
        assert main(command.split()) == 0
    assert fleet.over_logs(Path, [tmp_path], FleetSettings()) == [log]
    log.unlink()
    assert len(fleet.over_logs(Path, [tmp_path], FleetSettings())) == 5


def test_any_fault_of_one_log_skips_it_but_a_wrong_setting_stops_all(caplog):
    def place(log):
        return he.Origin(float(log), 0).latitude

    assert fleet.over_logs(place, ["47", "99"], FleetSettings()) == [47]
    assert "skipped" in caplog.text
    with pytest.raises(SettingError):
        fleet.over_logs(lambda log: FleetSettings(jobs=int(log)), ["1", "0"], FleetSettings())


def test_a_bad_log_is_named_and_skipped_and_the_status_says_so(flights, tmp_path, capsys):
    he.save_model(survey_model(), model := tmp_path / "m.json")
    command = ["evaluate", str(flights), "--model", str(model), "--json"]
    assert main(command) == 0
    clean = json.loads(capsys.readouterr().out)
    (flights / "1b.ulg").write_bytes(b"not a log")
    assert main(command) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out) == clean and f"skipped {flights / '1b.ulg'}" in printed.err
    assert main(["mobility", str(flights)]) == 1


def test_without_one_good_log_nothing_is_written(tmp_path, capsys):
    command = ["learn", str(tmp_path), "-o", str(tmp_path / "m.json")]
    assert main(command) == 2 and "holds no bag" in capsys.readouterr().err
    (tmp_path / "a.csv").touch(), (tmp_path / "b.csv").touch()
    assert main(command) == 2 and "none of the 2 logs" in capsys.readouterr().err
    assert not (tmp_path / "m.json").exists()


def test_workers_give_the_result_of_one_core(flights):
    alone, shared = (he.evaluate(flights, survey_model(), jobs=jobs) for jobs in (1, 2))
    assert alone == shared


def test_workers_start_only_when_they_pay_and_their_notes_arrive(monkeypatch, caplog):
    logs = ["/a", "/b", "/c", "/d"]

    def job(log):
        if log == "/c":
            raise LogError("it is bad")
        logging.getLogger("hybrid_estimation.logs").warning("read %s", log)
        return os.getpid()

    assert set(fleet.over_logs(job, logs, FleetSettings())) == {os.getpid()}
    here = list(caplog.messages)
    assert here == ["read /a", "read /b", "skipped /c: it is bad", "read /d"]
    caplog.clear()
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(fleet.time, "thread_time", iter([0.0, 0.0, 10.0]).__next__)
    first, *rest = fleet.over_logs(job, logs, FleetSettings())
    assert first == os.getpid() and first not in rest and caplog.messages == here


def test_a_dask_cluster_learns_the_same_model_though_a_worker_dies(flights, tmp_path):
    distributed = pytest.importorskip("distributed")
    died = tmp_path / "died"

    class DiesOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and not died.exists():
                died.touch()
                os._exit(1)

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.register_plugin(DiesOnce())
        shared = he.learn(flights, modes=3, scheduler=cluster.scheduler_address)
    assert died.exists() and shared == he.learn(flights, modes=3, jobs=1)
