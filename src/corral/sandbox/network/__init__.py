"""An allowlist of hosts. The sandbox has no route out; only a proxy in the supervisor has."""

from corral.sandbox.network.proxy import Proxy

__all__ = ["Proxy"]
