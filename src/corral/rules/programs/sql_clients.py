"""Where each database client takes its SQL from."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corral import rules
from corral.evidence.survey import survey
from corral.model.effects import Effect, Target, known
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec
from corral.rules.programs import feeds, sql
from corral.rules.programs.sql_tokens import Dialect


class Client(NamedTuple):
    dialect: Dialect
    # The options whose value is SQL, and those whose value is a file of it.
    text: str = ""
    file: str = ""
    # Other options that take a value.
    others: str = ""
    # Operands, one of which must be there for the program to run SQL.
    verbs: tuple[str, ...] = ()
    # The operands from this one on are SQL.
    first_operand: int | None = None
    bundle: bool = True


_PSQL = Client(
    "postgres", "-c|--command", "-f|--file", "-h|--host= -p|--port= -U= -d|--dbname= -v|--set= -o= -F= -P="
)
_MYSQL = Client("mysql", "-e|--execute --init-command", "--file", "-h|--host= -u|--user= -p=? -P= -D= -S=")
_SQLITE = Client(
    "sqlite",
    "-cmd -c -s",
    "-init -f",
    "-separator= -newline= -nullvalue= -vfs= -mmap=",
    first_operand=1,
    bundle=False,
)
_CLICKHOUSE = Client("mysql", "-q|--query", "--queries-file", "-h|--host= -u|--user= -d|--database=")
_HIVE = Client("other", "-e", "-f -i", bundle=False)
_TRINO = Client("other", "--execute", "-f|--file")

_CLIENTS = {
    **dict.fromkeys(("psql", "pgcli", "usql"), _PSQL),
    **dict.fromkeys(("mysql", "mariadb", "mycli"), _MYSQL),
    **dict.fromkeys(("sqlite3", "sqlite", "duckdb"), _SQLITE),
    **dict.fromkeys(("clickhouse", "clickhouse-client"), _CLICKHOUSE),
    **dict.fromkeys(("beeline", "hive", "spark-sql"), _HIVE),
    **dict.fromkeys(("trino", "presto"), _TRINO),
    "mysqlsh": _MYSQL._replace(file="-f|--file"),
    "litecli": Client("sqlite", "-e|--execute"),
    "sqlite-utils": Client("sqlite", first_operand=1),
    "sqlcmd": Client(
        "other",
        "-Q|--query -q|--initial-query",
        "-i|--input-file",
        "-S= -U= -P= -d= -h= -o= -v=",
        first_operand=1,
    ),
    "sqlplus": Client("other", first_operand=1, bundle=False),
    "cockroach": Client("postgres", "-e|--execute", "-f|--file", verbs=("sql",)),
    "cqlsh": Client("other", "-e|--execute", "-f|--file", "-u= -p= -k="),
    "snowsql": Client("other", "-q|--query", "-f|--filename", "-h= -a= -u= -d= -s= -r= -w= -o= -c="),
    "snow": Client("other", "-q|--query", "-f|--filename", verbs=("sql",)),
    "influx": Client("other", "-execute", bundle=False),
    "cypher-shell": Client("mysql", "", "-f|--file", "-a= -u= -p= -d=", first_operand=0),
    "bq": Client("mysql", verbs=("query",), first_operand=1),
    "wrangler": Client("sqlite", "--command", "--file", verbs=("execute",)),
    "turso": Client("sqlite", verbs=("shell",), first_operand=3),
    "wp": Client("mysql", verbs=("query",), first_operand=2),
    "drush": Client("mysql", verbs=("sql-query", "sql:query", "sqlq"), first_operand=1),
    **dict.fromkeys(("manage.py", "django-admin"), _PSQL._replace(verbs=("dbshell",))),
    "rails": Client("other", verbs=("db", "dbconsole")),
    "prisma": Client("postgres", "", "--file", verbs=("execute",)),
    "heroku": _PSQL._replace(others="-a|--app=", verbs=("pg:psql", "psql")),
}
_SQLITE_PROGRAMS = ("sqlite3", "sqlite", "litecli")
_FILE_DATABASES = (*_SQLITE_PROGRAMS, "duckdb")
_MAX_INCLUDES = 50
_MAX_TARGETS = 50


def effects(call: Call) -> Iterator[Effect]:
    client = _CLIENTS[call.name]
    valued = " ".join(f"{option}=" for option in f"{client.text} {client.file}".split())
    # `manage.py dbshell -- -c SQL` hands what follows the dashes to the client.
    args = [word for word in call.args if word != "--" or not client.verbs]
    parsed = options.parse(args, Spec(f"{valued} {client.others}", bundle=client.bundle))
    if parsed.has("--help", "-?", "--version", "--dry_run"):
        return
    if client.verbs and not set(client.verbs) & set(parsed.operands):
        return
    scripts = list(_scripts(call, client, parsed))
    found: dict[str, list[Target]] = {}
    for act in _with_includes(call, client.dialect, scripts):
        if act.kind == "shell":
            yield from rules.of_text(act.text, call)
        else:
            found.setdefault(act.kind, []).append(Target(act.text))
    if found and not _nothing_to_lose(call, parsed, scripts):
        for rule, targets in found.items():
            is_read = rule != "database.unseen"
            file = _only_file(call, parsed, scripts) if is_read else ""
            yield call.effect(rule, targets[:_MAX_TARGETS], definite=is_read, file=file)


def _scripts(call: Call, client: Client, parsed: Parsed) -> Iterator[str]:
    words = parsed.values(*client.text.replace("|", " ").split())
    if client.first_operand is not None:
        words += parsed.operands[client.first_operand :]
    yield from (feeds.from_argument(call, word) for word in words)
    yield from (feeds.from_file(call, word) for word in parsed.values(*client.file.replace("|", " ").split()))
    piped = feeds.from_stdin(call)
    # Beside SQL in an argument, what is piped in is rows to import or a password.
    if not (words and feeds.is_unseen(piped)):
        yield piped


def _with_includes(call: Call, dialect: Dialect, scripts: Iterable[str]) -> Iterator[sql.Act]:
    queue = list(scripts)
    included: set[str] = set()
    for script in queue:
        call.memory.budget.spend(len(script))
        for act in sql.acts(script, dialect):
            if act.kind != "include":
                yield act
            elif len(included) >= _MAX_INCLUDES:
                yield sql.Act("database.unseen", act.text)
            elif act.text not in included:
                included.add(act.text)
                queue.append(feeds.from_file(call, act.text.strip("'\"")))


def _nothing_to_lose(call: Call, parsed: Parsed, scripts: list[str]) -> bool:
    """Whether the database is in memory, read-only, or a file that could be deleted without a question."""
    if call.name == "wrangler":
        return parsed.has("--local")
    if call.name not in _FILE_DATABASES or any(map(_opens_another, scripts)):
        return False
    database = parsed.operands[0] if parsed.operands else ""
    if database in ("", ":memory:") or parsed.has("-readonly"):
        return True
    path = call.target(database, True).path if known(database) else None
    if path is None:
        return False
    if not call.world.exists(path):
        # Until the guard sees the program start, the file may yet appear.
        return call.world.live or call.world.in_scratch(path)

    files = survey([path], call.world).files
    return all(file.standing in ("scratch", "build output", "made under corral") for file in files)


def _only_file(call: Call, parsed: Parsed, scripts: list[str]) -> str:
    """The SQLite database that the scripts work on, if it is there. DuckDB can also reach servers."""
    if call.name not in _SQLITE_PROGRAMS or not parsed.operands or any(map(_opens_another, scripts)):
        return ""
    path = call.target(parsed.operands[0], True).path
    return path if path and call.world.exists(path) else ""


def _opens_another(script: str) -> bool:
    return "attach" in script.lower() or ".open" in script
