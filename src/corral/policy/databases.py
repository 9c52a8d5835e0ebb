"""Which losses in a database need no question: those in scratch, and those of what commands made.

Only the wire can ask the server whose a table is. So where a command's text suggests that nothing of
value is at stake, its question is put off: the wire asks it if the facts turn out otherwise, and the
guard asks it if the program makes a connection that the wire cannot read.
"""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from corral.evidence import World, listeners
from corral.model import servers
from corral.model.effects import Effect, shown
from corral.model.policy import Policy
from corral.store import databases

_INTERPRETERS = ("python", "node", "ruby", "php", "perl")
_HOST_VARIABLES = ("PGHOST", "MYSQL_HOST")
_SERVER_VARIABLES = ("PGDATABASE", "PGPORT", "MYSQL_TCP_PORT", "DATABASE_URL")
_WORD = r"[\w$]+"


def is_scratch(place: str, policy: Policy) -> bool:
    return any(fnmatchcase(place, glob) for glob in policy.databases.scratch)


def program(argv: Sequence[str]) -> str:
    """ "alembic", also for `python .venv/bin/alembic` and `python -m alembic`."""
    names = [os.path.basename(word) for word in argv[:3] if not word.startswith("-")]
    is_script = names[1:] and names[0].startswith(_INTERPRETERS) and "-c" not in argv[:2]
    return names[1] if is_script else "".join(names[:1])


def spared(effect: Effect, text: str, policy: Policy, world: World) -> Effect:
    """The effect, allowed if there is a ground for that. `text` is the whole command."""
    if effect.database:
        ground = _ground(effect, policy)
        return effect._replace(decision="allow", reason=ground) if ground else effect
    if world.guarded and _can_wait(effect) and (ground := _likely_ground(effect, text, policy, world)):
        return effect._replace(decision="allow", reason=ground, circumstance="put off")
    return effect


def _ground(effect: Effect, policy: Policy) -> str:
    if is_scratch(effect.database, policy):
        return f"{effect.database} is a scratch database"
    if effect.rule == "database.unread" and policy.databases.unseen == "allow":
        return "the policy allows databases whose statements cannot be read"
    if effect.targets and all(target.made for target in effect.targets):
        return "it loses only what is temporary, or was made under corral"
    return ""


def _can_wait(effect: Effect) -> bool:
    if effect.decision != "ask" or not effect.place.startswith("/") or effect.rule == "database.unseen":
        return False
    is_client = os.path.basename(effect.argv[0]) in servers.CLIENTS if effect.argv else False
    return effect.rule.startswith("migration.") or (
        is_client and effect.verb in ("drop", "kill", "configure")
    )


def _likely_ground(effect: Effect, text: str, policy: Policy, world: World) -> str:
    settings = _settings(effect, text, world)
    if not _may_be_local(effect.argv, settings):
        return ""
    named = {word.lower() for target in effect.targets for word in re.findall(_WORD, target.text)}
    words = re.findall(_WORD, " ".join([*effect.argv[1:], *settings.values()]))
    checked = "; corral checks each statement as it is sent"
    if any(is_scratch(f"localhost/{word}", policy) for word in words if _names_database(word, named, effect)):
        return "it seems to work on a scratch database" + checked
    origins = databases.origins()
    if effect.rule.startswith("migration."):
        # Behind npm or a module's name, the program that connects is called something else.
        programs = {os.path.basename(word) for word in effect.argv[:3]}
        is_own = any(each.workspace == policy.workspace and each.program in programs for each in origins)
    else:
        own = {each.label for each in origins} | _created_earlier(text)
        is_own = bool(effect.targets) and all(
            _names_only(target.text.lower(), own) for target in effect.targets
        )
    if is_own:
        return "it seems to remove only what was made under corral" + checked
    protocol = servers.CLIENTS.get(os.path.basename(effect.argv[0]))
    for server in listeners.own_databases(world) if protocol else ():
        places = [str(each.port or each.address) for each in server.listeners]
        is_default = protocol and str(servers.PORTS[protocol]) in places
        is_named = any(place in words or place in effect.argv for place in places)
        if server.protocol == protocol and (is_named or is_default):
            return "it seems to work on a server whose data was made under corral" + checked
    return ""


def _settings(effect: Effect, text: str, world: World) -> dict[str, str]:
    """The variables that say where a client connects, with those that the command itself sets."""
    assigned = dict(re.findall(r"\b([A-Z_]+)=['\"]?([^\s;'\"]*)", text))
    found = {name: assigned.get(name) or world.env.get(name) for name in _HOST_VARIABLES + _SERVER_VARIABLES}
    if not effect.rule.startswith("migration."):
        del found["DATABASE_URL"]
    return {name: value for name, value in found.items() if value}


def _may_be_local(argv: Sequence[str], settings: dict[str, str]) -> bool:
    hosts = [value for flag, value in pairwise(argv) if flag in ("-h", "--host")]
    hosts += [found for word in argv for found in re.findall(r"(?:^-h|\bhost=)([^\s&]+)", word)]
    hosts += [server.host for word in (*argv, *settings.values()) for server in servers.in_text(word)]
    hosts = hosts or [settings[name] for name in _HOST_VARIABLES if name in settings]
    return all(servers.plain_host(shown(host)) == "localhost" for host in hosts)


def _names_database(word: str, in_statement: set[str], effect: Effect) -> bool:
    """A table may be called test_results too."""
    is_about_databases = effect.rule == "database.drop" or not in_statement.isdisjoint(("database", "schema"))
    return word.lower() not in in_statement or is_about_databases


def _names_only(statement: str, own: set[str]) -> bool:
    """Whether all that a statement destroys is called like something in `own`. It may be a bare name."""
    if altered := re.match(r"alter table (?:if exists |only )*(\S+) (.*)", statement):
        columns = re.findall(r"drop (?:column )?(?:if exists )?(\S+)", altered[2])
        return _bare(altered[1]) in own or (bool(columns) and {*map(_bare, columns)} <= own)
    listed = re.split(r" (?:cascade|restrict|restart|where|set|on|with)\b| ?\(", statement)[0]
    return {*map(_bare, listed.split(","))} <= own


def _bare(words: str) -> str:
    return "".join(re.findall(_WORD, words)[-1:])


def _created_earlier(text: str) -> set[str]:
    """The names that the command's text creates before it destroys anything."""
    start = re.split(r"(?i)\b(?:drop|dropdb|truncate|delete|update)\b", text, maxsplit=1)[0]
    creating = rf"(?i)\b(?:create\s+(?:\w+\s+)?(?:table|database)|createdb)\s+(?!if\b)({_WORD})"
    return {name.lower() for name in re.findall(creating, start)}
