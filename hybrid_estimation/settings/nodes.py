"""Settings that only the ROS nodes have."""

from dataclasses import dataclass

from hybrid_estimation.settings.declare import Settings, setting


@dataclass(frozen=True)
class FrameSettings(Settings):
    """The names of the frames in our messages."""

    map_frame: str = setting("map", "name of the world frame: east, north, up")
    body_frame: str = setting("base_link", "name of the body frame: forward, left, up")


@dataclass(frozen=True)
class VehicleSettings(Settings):
    """Which vehicle's sensors are ours."""

    sensor_namespace: str = setting(
        "", "where to look for sensors; if empty, the node's namespace less /hybrid_estimation"
    )


@dataclass(frozen=True)
class FusionNodeSettings(Settings):
    """What the fusion node listens to, and what it publishes."""

    from_player: bool = setting(False, "listen to the log player instead of a vehicle")
    pose_rate: float = setting(
        50.0, "most odometry messages a second; each costs CPU", unit="Hz", low=1.0, high=1000.0
    )
    publish_tf: bool = setting(False, "send the pose on /tf too, from map_frame to body_frame")


@dataclass(frozen=True)
class TrackerNodeSettings(Settings):
    """What the tracker node publishes."""

    forecast_period: float = setting(
        0.5, "least time between forecasts; 0 gives one a fix", unit="s", low=0.0, high=3600.0
    )


@dataclass(frozen=True)
class StoreSettings(Settings):
    """Where models are kept. Services touch no file outside these folders."""

    store: str = setting(
        "", "folder of the active model and its history; under ROS_HOME, by namespace, if empty"
    )
    model_folder: str = setting("", "folder for save_model and load_model; <store>/saved if empty")
    log_folder: str = setting("", "folder of the logs that requests name; <store>/logs if empty")
    model: str = setting("", "model file to start with, in place of the stored one")
    launch_id: str = setting(
        "", "set by the launch files: a node that restarts under it ignores the model parameter"
    )
    history: int = setting(50, "models kept for rollback", low=2, high=10_000)


@dataclass(frozen=True)
class LearnerNodeSettings(Settings):
    """Whose model counts when the learner and the tracker meet."""

    follow_tracker: bool = setting(
        False, "start from the tracker's model, not the stored one, as a ground station must"
    )


@dataclass(frozen=True)
class MemorySettings(Settings):
    """How much of the flight a learner keeps, and how long it may work on it."""

    flight_points: int = setting(
        18_000, "latest track points kept as the flight so far", low=100, high=2_000_000
    )
    fit_timeout: float = setting(
        600.0, "a fit that takes longer is stopped", unit="s", low=0.1, high=86_400.0
    )


@dataclass(frozen=True)
class VettingSettings(Settings):
    """When a new model may replace the active one."""

    held_out: float = setting(
        0.2, "share at the end of each flight that is scored, not fitted", low=0.05, high=0.8
    )
    margin: float = setting(
        0.005, "gain that a new model must show", unit="nats a point", low=0.0, high=1000.0
    )
    relearn_period: float = setting(
        0.0, "relearn after this much new flight; 0 is never", unit="s", low=0.0, high=86_400.0
    )
    accept_candidates: bool = setting(False, "vet the online learner's models, and use the better")
    trial: float = setting(
        60.0, "later flight that a candidate is scored on", unit="s", low=1.0, high=86_400.0
    )


@dataclass(frozen=True)
class CandidateSettings(Settings):
    """How often the online learner offers an automaton."""

    candidate_period: float = setting(
        30.0, "new flight between online updates of the automaton", unit="s", low=1.0, high=1800.0
    )


@dataclass(frozen=True)
class PlayerSettings(Settings):
    """How a log is played."""

    rate: float = setting(
        1.0, "speed against real time; 0 is as fast as the graph keeps up", low=0.0, high=1e6
    )
    loop: bool = setting(False, "start again at the end of the log")


@dataclass(frozen=True)
class PlayerNodeSettings(Settings):
    """What the player's own executable plays."""

    log: str = setting("", "the log to play")
    recorded: bool = setting(False, "begin only once a recorder listens too")
