"""What Python's client libraries do to a database, a cloud or another host. The guard sees none of it."""

from corral.model.effects import known
from corral.rules.inline.acts import Acts
from corral.rules.inline.python_values import Arguments, Client, Method, Table, Value
from corral.rules.supplied import DOWNLOADED

# Each function that connects, with the command-line client that is judged in the library's place.
_CONNECTING = {
    name: program
    for program, names in {
        "psql": "psycopg2.connect psycopg.connect psycopg.Connection.connect asyncpg.connect pg8000.connect",
        "mysql": "pymysql.connect MySQLdb.connect mysql.connector.connect mariadb.connect",
        "redis-cli": "redis.Redis redis.StrictRedis redis.from_url redis.Redis.from_url",
        "mongosh": "pymongo.MongoClient",
        "http": "requests.Session requests.session httpx.Client httpx.AsyncClient",
    }.items()
    for name in names.split()
}
_WRITING = ("POST", "PUT", "PATCH", "DELETE")
_AWS_DELETING = ("delete", "terminate", "purge", "batch_delete", "deregister", "schedule_key_deletion")


def function(name: str, given: Arguments, acts: Acts) -> Value:
    """What a call of the dotted name returns. None if it is none of these libraries'."""
    module, _, last = name.rpartition(".")
    if name in _CONNECTING:
        return Client((_CONNECTING[name],))
    if name in ("sqlite3.connect", "duckdb.connect"):
        return Client((module, given.text(0, "database") if given.listed or given.named else ":memory:"))
    if module == "sqlalchemy" and last in ("create_engine", "text"):
        return given.get(0) if last == "text" else _engine(given.text(0, "url"))
    if name in ("boto3.client", "boto3.resource"):
        return Client(("aws", given.text(0, "service_name")))
    if name in ("boto3.Session", "boto3.session.Session"):
        return Client(("aws",))
    if module in ("requests", "httpx"):
        return _http(last, given, acts)
    if name in ("urllib.request.Request", "urllib.request.urlopen"):
        sends = len(given.listed) > 1 or "data" in given.named
        method = given.text(99, "method") if "method" in given.named else "POST" if sends else "GET"
        _request(method, given.get(0, "url"), acts)
        # A Request is judged where it is built, so `urlopen` need not know its value.
        return DOWNLOADED if last == "urlopen" else None
    return None


def client_of(value: Value) -> Client | None:
    """The client that a value was taken from: `client.shop.orders`."""
    while isinstance(value, Method):
        value = value.owner
    return value if isinstance(value, Client) else None


def method(client: Client, name: str, given: Arguments, acts: Acts) -> Value:
    """An object that a client returns, such as a cursor or a bucket, is treated as that client."""
    program, *address = client.argv
    first = given.get(0)
    if program == "http":
        return _http(name, given, acts)
    if program == "aws" and not address and name in ("client", "resource"):
        return Client(("aws", given.text(0, "service_name")))
    if program == "aws" and name.startswith(_AWS_DELETING):
        acts.like(*client.argv, "terminate-instances" if name == "terminate" else name.replace("_", "-"))
    elif program == "redis-cli" and name in ("flushall", "flushdb", "shutdown"):
        acts.like(program, name)
    elif program == "redis-cli" and name == "execute_command" and isinstance(first, str):
        acts.like(program, *first.split())
    elif program == "mongosh" and name in ("drop", "drop_collection", "drop_database"):
        acts.like(program, "--eval", "db.drop()")
    elif program == "mongosh" and name in ("delete_many", "update_many") and first == Table([], []):
        acts.like(program, "--eval", f"db.{name.replace('_m', 'M')}({{}})")
    elif name in ("execute", "executescript", "exec_driver_sql") and isinstance(first, str):
        option = {"psql": ["-c"], "mysql": ["-e"], "sqlite3": [], "duckdb": []}.get(program)
        if option is not None:
            acts.like(*client.argv, *option, first)
    return client


def _engine(url: str) -> Client:
    if url.startswith("sqlite"):
        return Client(("sqlite3", url.partition(":///")[2] or ":memory:"))
    return Client(("mysql" if url.startswith(("mysql", "mariadb")) else "psql",))


def _http(name: str, given: Arguments, acts: Acts) -> str:
    if name == "request":
        _request(given.text(0, "method"), given.get(1, "url"), acts)
    else:
        _request(name, given.get(0, "url"), acts)
    return DOWNLOADED


def _request(verb: str, url: Value, acts: Acts) -> None:
    # A bare path is relative to a base that the client was given.
    if known(verb) and verb.upper() in _WRITING and isinstance(url, str) and not url.startswith("/"):
        acts.like("curl", "-X", verb.upper(), url)
