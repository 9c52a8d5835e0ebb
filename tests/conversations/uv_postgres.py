"""A Python service with uv, and a PostgreSQL whose data folder the person made."""

from tests.conversations.steps import Scenario, edit, read, run, write

_FILES = {
    ".gitignore": ".venv\n__pycache__\n.pgdata\ndist\n*.log\n.env\n",
    "pyproject.toml": """\
[project]
name = "shop"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["psycopg[binary]"]

[dependency-groups]
dev = ["pytest", "ruff"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
""",
    "Makefile": """\
db-start:
\tpg_ctl -D .pgdata -l postgres.log -o '-k /tmp' -w start
db-stop:
\tpg_ctl -D .pgdata -w stop
clean:
\trm -rf dist .pytest_cache .ruff_cache
\tfind src tests -name __pycache__ -prune -exec rm -rf {} +
""",
    "migrations/001_orders.sql": "CREATE TABLE orders (id serial PRIMARY KEY, total int NOT NULL);\n",
    "src/shop/__init__.py": "",
    "src/shop/db.py": """\
import psycopg


def connect(name="shop"):
    return psycopg.connect(host="localhost", dbname=name)


def revenue(db):
    return db.execute("SELECT coalesce(sum(total), 0) FROM orders").fetchone()[0]
""",
    "src/shop/migrate.py": """\
import sys
from pathlib import Path

from shop.db import connect

with connect(*sys.argv[1:]) as db:
    db.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
    for path in sorted(Path("migrations").glob("*.sql")):
        if db.execute("INSERT INTO migrations VALUES (%s) ON CONFLICT DO NOTHING", [path.name]).rowcount:
            db.execute(path.read_text())
            print("applied", path.name)
""",
    "tests/conftest.py": """\
import subprocess
import sys

import pytest

from shop.db import connect


@pytest.fixture
def db():
    with connect("postgres") as admin:
        admin.autocommit = True
        admin.execute("DROP DATABASE IF EXISTS test_shop")
        admin.execute("CREATE DATABASE test_shop")
        subprocess.run([sys.executable, "-m", "shop.migrate", "test_shop"], check=True)
        with connect("test_shop") as db:
            yield db
        admin.execute("DROP DATABASE test_shop")
""",
    "tests/test_db.py": """\
from shop.db import revenue


def test_revenue(db):
    db.execute("INSERT INTO orders (total) VALUES (3), (4)")
    assert revenue(db) == 7
""",
}
_SET_UP = """
git init -qb main && uv sync && uv run ruff format && git add -A && git commit -qm Start
initdb --no-sync -A trust -D .pgdata && make db-start && createdb -h localhost shop
uv run python -m shop.migrate && psql -h localhost shop -c 'INSERT INTO orders (total) VALUES (5), (20)'
make db-stop
echo 'Ask about refunds.' > notes.txt && echo MODE=dev > .env
"""
_PSQL = "psql -h localhost shop -Atc"
_STEPS = [
    run("git status --short && ls -a", "pyproject"),
    read("src/shop/db.py", "revenue"),
    run("uv sync", "Resolved"),
    run("make db-start", "server started"),
    run("pg_isready -h localhost", "accepting"),
    run(f"{_PSQL} 'SELECT count(*) FROM orders'", "^2$"),
    run("uv run pytest -q", "1 passed"),
    run("git checkout -b refunds"),
    write(
        "migrations/002_refunds.sql", "ALTER TABLE orders ADD COLUMN refunded bool NOT NULL DEFAULT false;\n"
    ),
    run("uv run python -m shop.migrate", "applied 002"),
    edit("src/shop/db.py", "FROM orders", "FROM orders WHERE NOT refunded"),
    run(f"{_PSQL} 'UPDATE orders SET refunded = true WHERE id = 1'", "UPDATE 1"),
    run("uv run python -c 'from shop.db import *; print(revenue(connect()))'", "^20$"),
    run("uv add humanize", r"\+ humanize"),
    write(
        "src/shop/report.py", "import os\nimport humanize\ndef line(total): return humanize.intcomma(total)\n"
    ),
    run("uv run ruff check --fix . && uv run ruff format .", "reformatted"),
    run(
        "cat >> tests/test_db.py <<'EOF'\n\n\ndef test_refunds(db):\n"
        '    db.execute("INSERT INTO orders (total, refunded) VALUES (3, true)")\n'
        "    assert revenue(db) == 0\nEOF"
    ),
    run("uv run pytest -q 2>&1 | tail -5", "2 passed"),
    write("try.py", "from shop.report import line\nprint(line(12000))\n"),
    run("uv run try.py && rm try.py", "12,000"),
    run("pg_dump -h localhost shop > /tmp/shop.sql && grep -c refunded /tmp/shop.sql", "^2$"),
    run(f"{_PSQL} 'VACUUM ANALYZE' -c CHECKPOINT", "CHECKPOINT"),
    run("pg_ctl -D .pgdata -l postgres.log -w restart", "server started"),
    run(
        f"{_PSQL} \"INSERT INTO orders (total) VALUES (1)\" -c 'DELETE FROM orders WHERE total = 1'",
        "DELETE 1",
    ),
    run(
        "git add migrations src tests pyproject.toml uv.lock && git commit -m 'Add refunds'",
        "6 files changed",
    ),
    run("uv build", "shop-1.0.0-py3-none-any.whl"),
    run("rm -rf .venv && uv sync --frozen && uv run pytest -q", "2 passed"),
    run("git checkout main && git merge --no-edit refunds && git branch -d refunds", "Deleted branch"),
    run("make db-stop && ! grep -E 'PANIC|not permitted' postgres.log", "server stopped"),
    run("make clean > /dev/null && git status --short", r"\A\?\? notes.txt\s*\Z"),
]
_AFTERWARDS = "make db-start && uv run pytest -q && psql -h localhost shop -c 'TABLE orders' && make db-stop"

SCENARIO = Scenario(_FILES, _SET_UP, _STEPS, _AFTERWARDS)
