"""Database servers, and how a port, a URL or a variable names one."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

Protocol = Literal["postgres", "mysql", "redis", "mongodb", "sqlserver"]

TITLES: dict[Protocol, str] = {
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "redis": "Redis",
    "mongodb": "MongoDB",
    "sqlserver": "SQL Server",
}
PORTS: dict[Protocol, int] = {
    "postgres": 5432,
    "mysql": 3306,
    "redis": 6379,
    "mongodb": 27017,
    "sqlserver": 1433,
}
# The programs that speak one protocol, whichever port they are given.
CLIENTS: dict[str, Protocol] = {
    **dict.fromkeys(("psql", "pgcli", "pg_restore", "createdb", "dropdb", "dropuser"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb", "mycli", "mysqladmin", "mariadb-admin"), "mysql"),
    **dict.fromkeys(("redis-cli", "valkey-cli", "keydb-cli", "iredis"), "redis"),
}
# A URL's scheme, or the start of a variable's name.
_WORDS: dict[str, Protocol] = {
    **dict.fromkeys(("postgres", "postgresql", "postgis", "pgsql", "pg"), "postgres"),
    **dict.fromkeys(("mysql", "mysql2", "mariadb"), "mysql"),
    **dict.fromkeys(("redis", "rediss", "valkey", "valkeys"), "redis"),
    **dict.fromkeys(("mongodb", "mongo"), "mongodb"),
    **dict.fromkeys(("mssql", "sqlserver"), "sqlserver"),
}
_URL = r"(?i)(?<![a-z0-9])([a-z0-9]{2,10})(?:\+\w{1,20})?://([^\s'\"]{0,2000})"
_HOST_AND_PORT = r"(\[[^\]]*\]|[^:]*)(?::(\d{1,5}))?"
_PORT_VARIABLE = r"(?:\w*?_)??([A-Z]+?)_?(?:TCP_)?PORT"


class Server(NamedTuple):
    protocol: Protocol
    # A name, an address, or the path of a unix socket or of its folder.
    host: str
    port: int
    database: str = ""
    # A URL's query, where a client finds its settings for TLS.
    settings: str = ""

    @property
    def is_local(self) -> bool:
        return plain_host(self.host) == "localhost"

    @property
    def title(self) -> str:
        return f"{TITLES[self.protocol]} at {self.address}"

    def place(self, database: str) -> str:
        """HOST/DATABASE, as `databases.scratch` spells it."""
        return f"{plain_host(self.host)}/{database}"

    @property
    def address(self) -> str:
        if self.host.startswith("/"):
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def plain_host(host: str) -> str:
    """The host as `databases.scratch` spells it: "localhost" for all of loopback and for unix sockets."""
    host = host.lower().strip("[]").removesuffix(".")
    is_local = host in ("", "::1", "::", "0.0.0.0") or host.startswith("/") or host.endswith(".localhost")
    return "localhost" if is_local or re.fullmatch(r"127(\.\d+){3}", host) else host


def in_text(text: str) -> list[Server]:
    """The servers that the URLs in `text` name. urlsplit refuses many of these: `h1:5432,h2:5433`."""
    found: list[Server] = []
    for scheme, rest in re.findall(_URL, text) if "://" in text else ():
        if protocol := _WORDS.get(scheme.lower()):
            found += _in_url(protocol, rest)
    return found


def _in_url(protocol: Protocol, url: str) -> Iterator[Server]:
    # A password may hold any character, so the last @ before the query ends it.
    location, _, query = re.sub(r"^[^?]*@|^[^/]*@", "", url).replace(";", "?", 1).partition("?")
    authority, _, database = location.replace("%2F", "\0").partition("/")
    settings = dict(pair.partition("=")[::2] for pair in query.replace("%2F", "/").split("&"))
    socket = settings.get("host") or settings.get("unix_socket") or settings.get("socket")
    if protocol == "redis" and not authority:
        socket = f"/{database}"
    for entry in authority.replace("\0", "/").split(","):
        if parts := re.fullmatch(_HOST_AND_PORT, entry):
            port = parts[2] or settings.get("port", "")
            number = int(port) if port.isdecimal() and len(port) < 6 else PORTS[protocol]
            yield Server(protocol, socket or parts[1].strip("[]").lower(), number, database, query)


def in_variables(env: Mapping[str, str]) -> list[Server]:
    """The servers that an environment names: by a URL, or by PGPORT and its kin."""
    found = []
    for name, value in env.items():
        found += in_text(value)
        if name == "MYSQL_UNIX_PORT":
            found.append(Server("mysql", value, 0))
        if not (name.endswith("PORT") and value.isdecimal() and len(value) < 6):
            continue
        named = re.fullmatch(_PORT_VARIABLE, name)
        # Laravel has DB_PORT, and names the protocol in DB_CONNECTION.
        word = env.get("DB_CONNECTION", "") if name == "DB_PORT" else named[1] if named else ""
        if protocol := _WORDS.get(word.lower()):
            host = env.get(name.replace("TCP_", "").replace("PORT", "HOST"), "")
            found.append(Server(protocol, host, int(value)))
    return found
