"""Which groups of settings each node takes as parameters."""

from hybrid_estimation.settings import nodes
from hybrid_estimation.settings.declare import Settings
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.logs import LogSettings, SourceSettings
from hybrid_estimation.settings.mobility import MobilitySettings
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.settings.windows import WindowSettings

LEARNERS = ("learner", "online_learner")
GRAPH = ("fusion", "tracker", "windowing", *LEARNERS)

_READING = (nodes.VehicleSettings, LogSettings, FusionSettings)
_FITTING = (LearningSettings, nodes.MemorySettings, nodes.StoreSettings, *_READING)
NODE_GROUPS: dict[str, tuple[type[Settings], ...]] = {
    "fusion": (
        nodes.VehicleSettings,
        SourceSettings,
        FusionSettings,
        nodes.FusionNodeSettings,
        nodes.FrameSettings,
    ),
    "tracker": (
        TrackingSettings,
        nodes.TrackerNodeSettings,
        nodes.StoreSettings,
        nodes.FrameSettings,
    ),
    "windowing": (WindowSettings, nodes.FrameSettings),
    "learner": (*_FITTING, nodes.VettingSettings, nodes.LearnerNodeSettings),
    "online_learner": (*_FITTING, nodes.CandidateSettings, MobilitySettings),
    "player": (nodes.PlayerNodeSettings, nodes.PlayerSettings, LogSettings, FusionSettings),
    "recorder": (nodes.VehicleSettings, SourceSettings, nodes.StoreSettings),
    "observer": (),
}
ALL_GROUPS = tuple(dict.fromkeys(group for groups in NODE_GROUPS.values() for group in groups))
