"""Redis and MongoDB, by their commands and never by the data in them."""

import re
from collections.abc import Iterator, Sequence

from corral.model.effects import UNKNOWN, Effect, Target, known, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Spec
from corral.rules.programs import feeds

_REDIS = Spec(
    "-h= -p= -s= -a= -u= -n= -r= -i= -d= -D= -t= -X= --user= --pass= --cacert= --cacertdir= --cert= --key= "
    "--sni= --pattern= --count= --rdb= --eval= --cluster= --pipe-timeout= --url=",
    abbreviate=False,
    permute=False,
)
_FLUSHES = ("FLUSHALL", "FLUSHDB", "SWAPDB")
_ADMIN = ("SHUTDOWN", "REPLICAOF", "SLAVEOF", "FAILOVER")
_ADMIN_PAIRS = (
    "CONFIG SET",
    "DEBUG SEGFAULT",
    "DEBUG RELOAD",
    "CONFIG REWRITE",
    "CLUSTER RESET",
    "CLUSTER FLUSHSLOTS",
    "ACL DELUSER",
    "FUNCTION FLUSH",
)


def redis(call: Call) -> Iterator[Effect]:
    parsed = options.parse(call.args, _REDIS)
    if parsed.has("--help", "--version"):
        return
    if script := parsed.value("--eval"):
        commands = [["EVAL", feeds.from_file(call, script)]]
    elif parsed.operands:
        # `--cluster call HOST COMMAND` runs it on every node.
        commands = [list(parsed.operands[parsed.has("--cluster") :])]
    else:
        piped = feeds.from_stdin(call)
        commands = [[piped]] if feeds.is_unseen(piped) else [line.split() for line in piped.splitlines()]
    found = {rule: words for words in commands if words and (rule := redis_rule(words))}
    for rule, words in found.items():
        yield call.effect(rule, [Target(shown(" ".join(words[:3])))])


def redis_rule(words: Sequence[str]) -> str:
    name = words[0].strip("'\"").upper()
    if not known(name):
        return "database.unseen"
    if name in ("EVAL", "EVALSHA"):
        script = " ".join(words[1:])
        calls = {found.upper() for found in re.findall(r"call\s*\(\s*\\?['\"](\w+)", script)}
        in_bulk = calls & {"DEL", "UNLINK"} and calls & {"KEYS", "SCAN"}
        if in_bulk or calls.intersection(_FLUSHES):
            return "redis.flush"
        return "database.unseen" if feeds.is_unseen(script) else ""
    # Keys that another command lists, as in `--scan | xargs redis-cli del`.
    listed = any(word.startswith(UNKNOWN) for word in words[1:])
    if name in _FLUSHES or (name in ("DEL", "UNLINK") and listed):
        return "redis.flush"
    return "redis.admin" if name in _ADMIN or " ".join(words[:2]).upper() in _ADMIN_PAIRS else ""


_MONGO = Spec("--eval|-e= -f|--file= --host= --port= -u|--username= -p|--password=", abbreviate=False)
_STRING_OR_COMMENT = (
    r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|(?:(?<=[(:,=])|(?<=[(:,=] ))/(?:[^/\\\n]|\\.)*+/?"  # a regular expression
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`[^`]*`?"""
)
_MONGO_LOSS = (
    r"\.(?:drop|dropDatabase|dropUser|dropAllUsers|dropAllRoles|shutdownServer)\s*\("
    r"|\brs\.(?:stepDown|remove|reconfig)\s*\("
    r"|\.(?:deleteMany|remove|updateMany)\s*\(\s*(?:\{\s*\}\s*)?[,)]"
    r"|Command\s*\(\s*\{?\s*(?:drop|dropDatabase|shutdown)\b"
)


def mongo(call: Call) -> Iterator[Effect]:
    parsed = options.parse(call.args, _MONGO)
    if parsed.has("--help", "--version"):
        return
    files = [*parsed.values("--file"), *(word for word in parsed.operands if word.endswith(".js"))]
    scripts = [feeds.from_argument(call, word) for word in parsed.values("--eval")]
    scripts += [feeds.from_file(call, word) for word in files]
    for script in (*scripts, feeds.from_stdin(call)):
        if found := re.search(_MONGO_LOSS, _without_text(script)):
            yield call.effect("mongo.drop", [Target(found[0].strip(".(), "))])
        elif feeds.is_unseen(script):
            yield call.effect("database.unseen", [Target(shown(script))], definite=False)


def _without_text(script: str) -> str:
    """JavaScript without its comments and strings. A string that is one name stays: `db["x"]` is `db.x`."""

    def reduced(found: re.Match[str]) -> str:
        if found[0].startswith("/"):
            return " "
        return found[0][1:-1] if found[0][1:-1].isidentifier() else "text"

    code = re.sub(_STRING_OR_COMMENT, reduced, script, flags=re.DOTALL)
    return re.sub(r"\[\s*(\w+)\s*\]", r".\1", code)
