"""Whether an address is this machine's own, for rules that are about other hosts only."""

import re
from collections.abc import Iterator

from corral.model.effects import UNKNOWN, Effect
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.programs import feeds

_ADDRESS_OPTIONS = ("--endpoint-url", "--registry", "--repository-url", "--publish-url")
_ENGINE_VARIABLES = ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION")
_LOCAL_ENGINES = ("", "default", "desktop-linux", "colima", "orbstack", "rootless", "rancher-desktop")


def split(url: str) -> tuple[str, str, str]:
    """Host, port and path. The scheme may be missing, and an unknown part becomes `*`."""
    url = "*".join(url.split(UNKNOWN)[::2])
    parts = re.match(r"(?:[A-Za-z][\w+.-]*://)?(?:[^/?#]*@)?(\[[^\]/]*\]|[^:/?#]*):?([^/?#]*)([^?#]*)", url)
    assert parts, "every part of the expression may be empty"
    return parts[1].lower().removesuffix("."), parts[2], parts[3]


def is_loopback(url: str) -> bool:
    host = split(url)[0]
    if host in ("localhost", "0.0.0.0", "[::1]", "[::]") or host.endswith(".localhost"):
        return True
    return re.fullmatch(r"127(\.\d+){1,3}", host) is not None


def unless_loopback(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """A write to a registry or an emulator on this machine passes."""
    addresses = parsed.values(*_ADDRESS_OPTIONS)[-1:]
    if not addresses and call.name == "aws":
        addresses = [call.env.get("AWS_ENDPOINT_URL", "")]
    elif effect.rule in ("docker.push", "image.push"):
        # `localhost` alone would be an image of that name on the default registry.
        addresses = parsed.values("--tag") or [target.text for target in effect.targets[-1:]]
        addresses = [address if "/" in address else "" for address in addresses]
    if call.remote or effect.risk != "outward" or not addresses or not all(map(is_loopback, addresses)):
        yield effect


def only_elsewhere(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """Keep the effect where the container engine is another machine's."""
    chosen = parsed.value("--host", "--context", "--url")
    engine = chosen or next(filter(None, map(call.env.get, _ENGINE_VARIABLES)), "")
    local = engine in _LOCAL_ENGINES or engine.startswith("unix://") or is_loopback(engine)
    if call.remote or not local:
        yield effect


def only_with_input(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """A connection with nothing to send only tries a port. On loopback, only emptying a cache asks."""
    text = feeds.from_stdin(call)
    if (
        re.search(r"(?im)^(flush_all|flushall|flushdb)\b", text)
        if is_loopback(parsed.operands[0])
        else text.strip()
    ):
        yield effect
