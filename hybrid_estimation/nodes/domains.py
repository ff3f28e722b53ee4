"""Keeping a replay away from any real vehicle's graph."""

from __future__ import annotations

import os
import random
import socket
from collections import deque

from hybrid_estimation.errors import InputError

_DOMAINS = range(20, 102)  # above those that people pick, below the kernel's ephemeral ports
_CLAIMS = 4
_claims: deque[socket.socket] = deque()


def localhost_only() -> dict[str, str]:
    """The environment under which DDS discovers nothing on other machines."""
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }


def isolation() -> dict[str, str]:
    """The environment of a replay: localhost, and a domain of its own unless one is set."""
    domain = os.environ.get("ROS_DOMAIN_ID") or str(free_domain())
    return localhost_only() | {"ROS_DOMAIN_ID": domain}


def free_domain() -> int:
    """A domain with no participant yet. Our other processes avoid the last few we chose."""
    for domain in random.sample(_DOMAINS, len(_DOMAINS)):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0hybrid_estimation/domain/{domain}")
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", 7410 + 250 * domain))  # a first participant's port
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _CLAIMS:
            _claims.popleft().close()
        return domain
    raise InputError("every ROS domain is in use; choose one with ROS_DOMAIN_ID")
