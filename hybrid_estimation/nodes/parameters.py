"""ROS parameters, derived from the declared settings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from hybrid_estimation.errors import SettingError
from hybrid_estimation.settings.declare import Setting, Settings, declared, refuse_unknown
from hybrid_estimation.settings.graph import ALL_GROUPS

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_UNSET = "auto"


def declare(node: Node, groups: Sequence[type[Settings]]) -> tuple[dict[str, Any], list[str]]:
    """The checked value of each setting, and a complaint for each name that no node knows.

    The node must have declared its overrides automatically: ROS drops unknown ones in silence.
    """
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(_ROS_OWN)
    }
    complaints = []
    for name in given:
        node.undeclare_parameter(name)
        try:
            refuse_unknown([name], *ALL_GROUPS)  # one file serves every node
        except SettingError as error:
            complaints.append(str(error))
    values = {}
    for item in {item.name: item for group in groups for item in declared(group)}.values():
        value = given.get(item.name, item.default)
        value = values[item.name] = item.checked(
            None if item.optional and value == _UNSET else value
        )
        shown = _UNSET if value is None else value
        node.declare_parameter(item.name, shown, _descriptor(item), ignore_override=True)
    return values, complaints


def _descriptor(item: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=item.description, read_only=True)
    if item.choices:
        descriptor.additional_constraints = f"one of {', '.join(item.choices)}"
    elif item.kind is float:
        limits = FloatingPointRange(from_value=float(item.low), to_value=float(item.high))
        descriptor.floating_point_range = [limits]
    elif item.kind is int and math.isfinite(item.low + item.high):
        descriptor.integer_range = [IntegerRange(from_value=int(item.low), to_value=int(item.high))]
    return descriptor
