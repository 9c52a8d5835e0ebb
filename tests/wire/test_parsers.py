"""Each parser on damaged input, and the shapes of statements and URLs."""

import random

import pytest

from corral.model import servers
from corral.wire.sql import statements
from tests.support.wire_targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_carried_or_refused_with_a_reason(name):
    target, seeds = TARGETS[name]
    chance = random.Random(1)
    for _ in range(400):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(3)] = chance.choice(
                [b"", b"\0", b"\xff", b"'", b";", chance.randbytes(2)]
            )
        target(bytes(data))


@pytest.mark.parametrize(
    ("dialect", "text", "destroyed"),
    [
        ("postgres", 'DROP TABLE IF EXISTS a.b, "C" CASCADE', [("a", "b"), ('"C"',)]),
        ("postgres", "DELETE FROM ONLY a AS b", [("a",)]),
        ("postgres", 'DROP TABLE "a""b"', []),
        ("postgres", 'DROP TABLE U&"a"', []),
        ("postgres", "WITH a AS (DELETE FROM b) DELETE FROM c", []),
        ("postgres", "ALTER TABLE a DROP b, DROP CONSTRAINT c", [("a",)]),
        ("mysql", "DELETE FROM a, b USING a JOIN b", []),
        ("mysql", "UPDATE a, b SET b.x = 1", []),
        ("mysql", "UPDATE a JOIN b SET b.x = 1", []),
        ("mysql", "ALTER TABLE a DROP b, DROP PARTITION c", []),
        ("mysql", "/*!40000 DROP DATABASE IF EXISTS `a`*/", [("`a`",)]),
    ],
)
def test_a_statement_names_all_that_it_destroys_or_nothing(dialect, text, destroyed):
    (statement,) = statements.read(text, dialect)
    assert [ref.parts for ref in statement.names.destroys] == destroyed


@pytest.mark.parametrize(
    ("variables", "addresses"),
    [
        ({"A": "jdbc:postgresql://u:p@ss/w@a:1,b/shop?ssl=true"}, ["a:1", "b:5432"]),
        ({"A": "postgresql+asyncpg:///shop?host=/run/pg"}, ["/run/pg"]),
        ({"A": "rediss://:secret@[::1]:7/2", "B": "https://a:8"}, ["[::1]:7"]),
        ({"MYSQL_TCP_PORT": "2", "MYSQL_HOST": "a", "PORT": "3", "TEST_REDIS_PORT": "4"}, ["a:2", ":4"]),
        ({"DB_CONNECTION": "pgsql", "DB_HOST": "a", "DB_PORT": "5"}, ["a:5"]),
    ],
)
def test_variables_name_servers(variables, addresses):
    assert [server.address for server in servers.in_variables(variables)] == addresses
