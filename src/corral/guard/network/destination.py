"""Where a connection is meant to go."""

import os
from typing import NamedTuple

from corral.model import servers
from corral.sandbox.network.services import Endpoint


class Destination(NamedTuple):
    # An IP address, or the path of a unix socket, whose port is 0.
    address: str
    port: int
    # The host to reach through the allowlist's proxy. Empty where the command could get there by itself.
    outside: str
    database: servers.Server | None
    services: tuple[Endpoint, ...]
    # Of the unix socket.
    status: os.stat_result | None = None

    @property
    def is_local(self) -> bool:
        return servers.plain_host(self.outside or self.address) == "localhost"
