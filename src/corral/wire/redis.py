"""Redis: commands are read, and replies pass as they are.

A refused command is replaced by one that makes the server answer with the refusal, so that replies stay
in order whatever is pipelined or subscribed to.
"""

import hashlib
import shlex

from corral.base.errors import CorralError
from corral.base.text import count
from corral.model.effects import Effect, Target
from corral.rules.programs.nosql import redis_rule
from corral.store import databases
from corral.wire import encryption
from corral.wire.connection import Database, Unreadable, refusal_line
from corral.wire.sql.ownership import Ledger
from corral.wire.transport.link import TLS_RECORD, Link, Malformed

_LONGEST_COMMAND = 600_000_000
_LONGEST_LINE = 1 << 16
_WORDS_KEPT = 3
_NOTEWORTHY = frozenset(
    b"""FLUSHALL FLUSHDB SWAPDB SHUTDOWN REPLICAOF SLAVEOF FAILOVER CONFIG DEBUG CLUSTER ACL FUNCTION
    EVAL EVALSHA SCRIPT DEL UNLINK SELECT MULTI EXEC DISCARD RESET""".split()
)


def serve(database: Database, _: Ledger) -> None:
    link = database.connection.link
    first = link.peek()
    if first[:1] == TLS_RECORD:
        if why := encryption.obstacle(database):
            raise Unreadable(why)
        encryption.open_tls(database, lambda _: None)
    elif (
        not (first[:1] in (b"*", b"\r", b"\n") or first[:1].isalpha())
        or b" HTTP/1." in first.partition(b"\n")[0]
    ):
        raise Unreadable("it is not Redis's protocol")
    link.on_reply = link.pass_replies
    session = _Session(database)
    while True:
        words, length, end = _next_command(link)
        command = link.client.take(end)
        is_plain = not words or words[0].upper() not in _NOTEWORTHY
        link.server.outbox += command if is_plain else session.reviewed(command, words, length)


def error(message: str) -> bytes:
    return b"-ERR " + message.encode() + b"\r\n"


class _Session:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._number = "0"
        # Inside MULTI: how many keys it deletes so far.
        self._deleted: int | None = None
        # By SHA-1. Empty for a script that is harmless, or was never seen.
        self._scripts: dict[str, str] = {}

    def reviewed(self, command: bytes, words: list[bytes], length: int) -> bytes:
        """The command, or what is sent in its place."""
        name = words[0].upper()
        if name == b"MULTI":
            self._deleted = self._deleted or 0
        elif name in (b"EXEC", b"DISCARD", b"RESET"):
            self._deleted = None
        if name == b"RESET" or (name == b"SELECT" and length == 2 and words[1].isdigit()):
            # A transaction may yet be discarded, and then it is not known which is selected.
            selected = words[-1].decode("latin-1") if self._deleted is None else "*"
            self._number = "0" if name == b"RESET" else selected
        try:
            self._report(name, words, length)
        except CorralError as refusal:
            return self._failing(refusal_line(refusal).encode())
        return command

    def _report(self, name: bytes, words: list[bytes], length: int) -> None:
        connection = self._database.connection
        texts = [word.decode(errors="replace").replace("\0", " ") for word in words]
        if name == b"EVALSHA" and length > 1:
            texts = ["EVAL", self._script(texts[1].lower())]
        elif name == b"EVAL" and length > 1:
            self._note_script(words[1], texts[1])
        elif name == b"SCRIPT" and length == 3 and words[1].upper() == b"LOAD":
            self._note_script(words[2], texts[2])
        shown = " ".join(texts)
        # Only FLUSHDB and deletions stay within the database that is selected.
        number = self._number if name in (b"FLUSHDB", b"DEL", b"UNLINK") else "*"
        if rule := redis_rule(texts):
            effect = self._effect(rule, shown, number)
        elif name in (b"DEL", b"UNLINK"):
            keys = length - 1 + (self._deleted or 0)
            self._deleted = None if self._deleted is None else keys
            if keys <= connection.policy.databases.max_rows:
                return
            shown += " ..." * (length > len(words))
            effect = self._effect("database.many-rows", shown, number)
            effect = effect._replace(
                reason=f"deletes {'at least ' * bool(self._deleted)}{count(keys, 'key')} at once"
            )
        else:
            return
        connection.admit([effect], f"{self._database.title(number.strip('*'))}: {shown}")
        self._deleted = self._deleted and 0

    def _note_script(self, source: bytes, text: str) -> None:
        sha1 = hashlib.sha1(source, usedforsecurity=False).hexdigest()
        if not self._scripts.get(sha1) and redis_rule(["EVAL", text]):
            databases.keep_script(sha1, text)
            self._scripts[sha1] = text

    def _script(self, sha1: str) -> str:
        if sha1 not in self._scripts:
            self._scripts[sha1] = databases.script(sha1)
        return self._scripts[sha1]

    def _effect(self, rule: str, shown: str, number: str) -> Effect:
        target = Target(shown, made=self._database.is_own())
        return self._database.effect(rule, [target], number)

    def _failing(self, why: bytes) -> bytes:
        if self._deleted is None:
            return _command(b"EVAL", b"return redis.error_reply(ARGV[1])", b"0", b"ERR " + why)
        # Only an unknown command makes EXEC discard the whole transaction. The server quotes its start.
        return _command(why[:128], why[128:256])


def _command(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


def _next_command(link: Link) -> tuple[list[bytes], int, int]:
    """Wait for a whole command. Returns its first words, how many it has, and where it ends in the inbox."""
    inbox = link.client.inbox
    at = _line_end(link, 0)
    if inbox[0] != ord("*"):
        try:
            typed = shlex.split(inbox[:at].decode("latin-1"))
        except ValueError:
            raise Malformed("a command with an open quote") from None
        return [word.encode("latin-1") for word in typed[:_WORDS_KEPT]], len(typed), at
    length = _number(inbox, 0, at)
    words: list[bytes] = []
    for index in range(length):
        start = _line_end(link, at)
        if inbox[at] != ord("$"):
            raise Malformed("a command that is not made of strings")
        at = start + _number(inbox, at, start) + 2
        if at > _LONGEST_COMMAND:
            raise Malformed(f"a command of more than {_LONGEST_COMMAND:,} bytes")
        link.fill(link.client, at)
        if index == 0 or (index < _WORDS_KEPT and words[0].upper() in _NOTEWORTHY):
            words.append(bytes(inbox[start : at - 2]))
    return words, length, at


def _line_end(link: Link, start: int) -> int:
    inbox = link.client.inbox
    while (end := inbox.find(b"\n", start, start + _LONGEST_LINE)) < 0:
        if len(inbox) - start >= _LONGEST_LINE:
            raise Malformed(f"a line of more than {_LONGEST_LINE:,} bytes")
        link.more_from_client()
    return end + 1


def _number(inbox: bytearray, start: int, end: int) -> int:
    digits = inbox[start + 1 : end - 2]
    if not digits.isdigit() or len(digits) > 10 or inbox[end - 2] != ord("\r"):
        raise Malformed("a length that is no number")
    return int(digits)
