"""One relayed connection: who is talking to whom, and how its effects are reported."""

import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import printable
from corral.model import servers
from corral.model.effects import Effect, Target
from corral.model.policy import Policy
from corral.rules import registry
from corral.wire.transport.link import Link

_LONGEST_SHOWN = 2000


class Client(Protocol):
    """The process that connected. The guard provides it."""

    @property
    def argv(self) -> tuple[str, ...]: ...

    @property
    def env(self) -> Mapping[str, str]: ...

    def admit(self, effects: Sequence[Effect], text: str, has_left: Callable[[], bool]) -> None:
        """Return if the effects may happen, else raise CorralError. A person is shown `text`."""

    def has_loaded(self, library: str) -> bool:
        """Whether it uses a shared library whose name starts so."""

    def tell(self, message: str) -> None:
        """Write a line to the command's stderr."""

    def connects_unread(self) -> None:
        """Raise CorralError if this process was let through only because its statements would be read."""


class Unreadable(Exception):
    """The client has begun something that the relay cannot follow. The message says what."""


class Connection(NamedTuple):
    link: Link
    client: Client
    policy: Policy
    # Opens one more connection to the same server.
    dial: Callable[[], socket.socket]

    def effect(self, rule_id: str, targets: Iterable[Target]) -> Effect:
        rule = registry.rule(rule_id)
        effect = Effect(rule.id, rule.verb, rule.risk, self.client.argv, rule.reason, rule.hint)
        # As with a syscall, the program's start has been judged already.
        return effect._replace(targets=tuple(targets), decision=rule.decision, syscall=True)

    def admit(self, effects: Sequence[Effect], text: str) -> None:
        if len(text) > _LONGEST_SHOWN:
            # The hash binds an approval to the part that is not shown.
            rest = f"{len(text) - _LONGEST_SHOWN:,} more characters, sha256 {locations.sha256(text)[:16]}"
            text = f"{text[:_LONGEST_SHOWN]} ... ({rest})"
        self.client.admit(effects, text, self.link.client.has_hung_up)


class Database(NamedTuple):
    """A connection to a database server."""

    connection: Connection
    server: servers.Server
    # Whether the server runs under corral, on data that commands created.
    is_own: Callable[[], bool]

    @property
    def is_local(self) -> bool:
        return self.server.is_local

    def title(self, name: str = "") -> str:
        return f"{self.server.title}, database {name}" if name else self.server.title

    def effect(self, rule_id: str, targets: Iterable[Target], name: str) -> Effect:
        """An effect in the database called `name`, or with "*" on the whole server."""
        found = self.connection.effect(rule_id, targets)
        return found._replace(database=self.server.place(name), subject=f"{self.server.address}/{name}")


def refusal_line(error: CorralError) -> str:
    """A refusal as one line, for a protocol's error message."""
    return "corral: " + printable("; ".join(line.strip().rstrip(".;") for line in str(error).splitlines()))
