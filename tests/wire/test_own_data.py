"""What passes without a question: temporary tables, scratch, and what commands made."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.conftest import NOBODY, copy_project
from tests.support.lab import PASSWORD, POSTGRES, PYTHON, REMOTE, questions, redis_server, refusals, script

RUNNER = f"""
import sys
if sys.argv[1] == "postgres":
    import psycopg as driver
    db = driver.connect(autocommit=True)
else:
    import pymysql as driver
    db = driver.connect(user="shop", password="{PASSWORD}", database="shop", autocommit=True)
for statement in open("statements").read().splitlines():
    try:
        db.cursor().execute(statement)
    except driver.Error as error:
        print(statement if "corral: refused" in str(error) else error)
"""


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    found = request.getfixturevalue(request.param)
    found.kind = request.param
    return found


def refused(app, kind, *statements, env=None):
    """Run statements under corral, and return those that were refused."""
    app.write("statements", "\n".join(statements))
    done = app.corral(*script(app, RUNNER), kind, env=env)
    assert done.returncode == (126 if done.stdout else 0), done.stdout + done.stderr
    return done.stdout.splitlines()


def test_what_commands_made_is_theirs_to_drop(app, server):
    many = "generate_series(1, 1500) seq" if server.kind == "postgres" else "seq_1_to_1500"
    assert not refused(
        app,
        server.kind,
        "CREATE TEMPORARY TABLE users AS SELECT * FROM orders",
        "UPDATE users SET total = 0 WHERE total = 5",
        "DELETE FROM users",
        "DROP TABLE users",
        "DROP TABLE IF EXISTS nothing",
        "CREATE TABLE mine (id int)",
        f"INSERT INTO mine SELECT seq FROM {many}",
        "CREATE TABLE copied AS SELECT * FROM orders",
        "ALTER TABLE users ADD COLUMN age int",
        "CREATE INDEX by_age ON users (age)",
        "CREATE DATABASE sandbox",
    )
    assert not refused(
        app,
        server.kind,
        "UPDATE mine SET id = id + 1 WHERE id < 9999",
        "DELETE FROM mine WHERE id < 9999",
        "INSERT INTO mine VALUES (1)",
        "ALTER TABLE mine RENAME TO renamed",
        "TRUNCATE copied",
        "INSERT INTO copied (id) VALUES (1)",
        "DROP TABLE renamed, copied",
        "DROP INDEX by_age" + " ON users" * (server.kind == "mariadb"),
        "ALTER TABLE users DROP COLUMN age",
        "DROP DATABASE sandbox",
    )
    assert server.sql("SELECT count(*) FROM users") == [3]


def test_nothing_of_a_persons_becomes_the_commands(app, server):
    tables = ("filled", "edited", "replaced", "mine")
    made = [f"CREATE TABLE {name} AS SELECT 1 AS id" for name in tables]
    assert not refused(app, server.kind, *made, "CREATE DATABASE shared")
    time.sleep(1.1 * (server.kind == "mariadb"))  # It notes the time of a change in whole seconds.
    server.sql("INSERT INTO filled VALUES (2); UPDATE edited SET id = 2")
    server.sql("DROP TABLE replaced; CREATE TABLE replaced (id int)")
    server.sql("CREATE TABLE theirs (id int)", "shared")
    if server.kind == "postgres":  # It reports a session's work as the session ends.
        while server.sql("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'") != [
            1
        ]:
            pass
    harmful = [
        "DROP TABLE filled",
        "DROP TABLE edited",
        "DROP TABLE replaced",
        "DROP DATABASE shared",
        "DROP TABLE orders",
        "DROP TABLE mine, orders",
        "ALTER TABLE users DROP COLUMN name",
        "DELETE FROM everyone",
        "TRUNCATE users CASCADE" if server.kind == "postgres" else "CREATE OR REPLACE TABLE orders (id int)",
    ]
    disguises = [
        "CREATE TABLE IF NOT EXISTS orders (id int)",
        "ALTER TABLE users ADD COLUMN IF NOT EXISTS name text",
        "CREATE VIEW everyone AS SELECT * FROM users",
    ]
    swap = ["DROP TABLE mine", "ALTER TABLE orders RENAME TO mine"]
    try:
        assert refused(app, server.kind, *disguises, *harmful, *swap, "TRUNCATE mine") == [
            *harmful,
            "TRUNCATE mine",
        ]
    finally:
        server.sql("DROP DATABASE shared")
    assert server.sql("SELECT count(*) FROM mine") == [1500]


def test_what_goes_along_must_be_the_commands_too(app, postgres):
    made = [
        "CREATE SCHEMA a; CREATE TYPE a.mood AS ENUM ('glad')",
        "CREATE TABLE a.t (id serial PRIMARY KEY, m a.mood)",
        "CREATE SCHEMA b; CREATE TYPE b.mood AS ENUM ('glad'); CREATE TABLE b.t (id serial PRIMARY KEY)",
        "DO $$ BEGIN FOR n IN 1..9 LOOP INSERT INTO a.t (m) VALUES ('glad'); END LOOP; END $$",
    ]
    assert not refused(app, "postgres", *made)
    postgres.sql("ALTER TABLE users ADD m b.mood, ADD t int REFERENCES b.t")
    harmful = ["DROP TYPE b.mood CASCADE", "TRUNCATE b.t CASCADE", "DROP SCHEMA b CASCADE"]
    try:
        assert refused(app, "postgres", "DROP SCHEMA a CASCADE", *harmful) == harmful
    finally:
        postgres.sql("DROP SCHEMA IF EXISTS a, b CASCADE")


def test_only_loopback_and_the_last_day_count(app, postgres):
    far = {"PGHOST": REMOTE}
    statements = ["CREATE TEMP TABLE t (id int)", "DROP TABLE t", "CREATE TABLE far ()", "DROP TABLE far"]
    assert refused(app, "postgres", *statements, env=far) == ["DROP TABLE far"]
    assert not refused(app, "postgres", "CREATE TABLE old ()")
    with closing(sqlite3.connect(app.state / "state.db")) as store, store:
        store.execute("UPDATE database_objects SET created = created - 25 * 3600")
    assert refused(app, "postgres", "DROP TABLE old") == ["DROP TABLE old"]


def test_scratch_is_by_host_and_database(app, postgres, mariadb):
    for server in (postgres, mariadb):
        server.sql("CREATE DATABASE shop_test")
        server.sql("CREATE TABLE t (id int)", "shop_test")
    try:
        inside = {"PGDATABASE": "shop_test"}
        harmful = ["DROP DATABASE shop", "ALTER DATABASE shop RENAME TO test_shop", "DROP ROLE postgres"]
        assert refused(app, "postgres", "TRUNCATE t", *harmful, env=inside) == harmful
        assert refused(app, "postgres", "TRUNCATE t", env=inside | {"PGHOST": "db.test"})
        app.write("corral.yaml", "databases: {scratch: ['*/*']}\n")
        assert refused(app, "postgres", "TRUNCATE orders")
        app.policy("databases: {scratch: [db.test/shop_test], servers: ['postgres://db.test']}\n")
        assert not refused(app, "postgres", "TRUNCATE t", env=inside | {"PGHOST": "db.test"})
        app.policy("")
        across = [
            "TRUNCATE shop.orders",
            "DELETE o FROM shop.orders o",
            "DELETE FROM shop.orders WHERE total = 5",
        ]
        across.append("RENAME TABLE shop.orders TO shop_test.orders")
        statements = ["USE shop_test", "TRUNCATE t", *across, "USE shop", "DROP TABLE shop_test.t"]
        assert refused(app, "mariadb", *statements) == across
    finally:
        for server in (postgres, mariadb):
            server.sql("DROP DATABASE shop_test")


DJANGO = {
    "settings.py": """
SECRET_KEY, INSTALLED_APPS = "x", ["django.contrib.contenttypes", "django.contrib.auth"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
""",
    "test_shop.py": """
from django.contrib.auth.models import Group
from django.test import TransactionTestCase

class Groups(TransactionTestCase):
    def test_many(self):
        Group.objects.bulk_create(Group(name=str(number)) for number in range(1500))
        self.assertEqual(Group.objects.all().delete()[0], 1500)
""",
}
SQLALCHEMY = """
import sqlalchemy as sa
engine, schema = sa.create_engine("postgresql+psycopg://"), sa.MetaData()
columns = sa.Column("id", sa.Integer, primary_key=True), sa.Column("m", sa.Enum("a", name="m"))
table = sa.Table(NAME, schema, *columns)
schema.create_all(engine)
with engine.begin() as db:
    db.execute(table.insert(), [{"id": number} for number in range(5000, 7000)])
    db.execute(table.delete())
schema.drop_all(engine)
"""
ALEMBIC = {
    "alembic.ini": "[alembic]\nscript_location = migrations\n",
    "migrations/env.py": """
import sqlalchemy
from alembic import context
with sqlalchemy.create_engine("postgresql+psycopg://").begin() as db:
    context.configure(connection=db)
    context.run_migrations()
""",
    "migrations/versions/one.py": """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "one", None
def upgrade():
    op.create_table("coupons", sa.Column("id", sa.Integer, primary_key=True))
    op.add_column("orders", sa.Column("coupon", sa.Integer, sa.ForeignKey("coupons.id")))
def downgrade():
    op.drop_column("orders", "coupon")
    op.drop_table("coupons")
""",
}


def test_djangos_and_sqlalchemys_test_runs_ask_nothing(app, postgres):
    for name, text in DJANGO.items():
        app.write(name, text)
    done = app.corral(PYTHON, "-m", "django", "test", "--settings=settings", "--noinput", "test_shop")
    assert (done.returncode, "Ran 1 test" in done.stderr) == (0, True), done.stderr
    done = app.corral(*script(app, SQLALCHEMY.replace("NAME", "'things'")))
    assert done.returncode == 0, done.stderr
    assert questions(app) == []
    # The same fixture, where create_all finds the table there already.
    done = app.corral(*script(app, SQLALCHEMY.replace("NAME", "'orders'")))
    assert (done.returncode, postgres.sql("SELECT count(*) FROM orders")) == (126, [1500])


def test_the_gate_leaves_own_tables_and_migrations_to_the_wire(app, postgres):
    for name, text in ALEMBIC.items():
        app.write(name, text)
    assert app.check("alembic downgrade base")["decision"] == "ask"
    steps = [
        "psql -c 'CREATE TABLE once (id int)' -c 'DROP TABLE once' -c 'CREATE TABLE notes (id int)'",
        "alembic upgrade head && psql -c 'DROP TABLE notes' && createdb a_test && dropdb a_test",
        "alembic downgrade base",
    ]
    for step in steps:
        done = app.sh(step)
        assert done.returncode == 0, done.stderr
    assert questions(app) == []
    for command in (
        "psql -c 'DROP TABLE orders'",
        "psql -h db.test -c 'DROP TABLE notes'",
        "ssh a dropdb a_test",
    ):
        assert app.check(command)["decision"] == "ask"

    # The name is the same, and the table is not.
    postgres.sql("CREATE TABLE notes (id int)")
    assert app.sh("psql -c 'DROP TABLE notes'").returncode == 126
    assert postgres.sql("SELECT count(*) FROM notes") == [0]
    app.policy("guard: 'off'\n")
    assert app.check("psql -c 'DROP TABLE notes'")["decision"] == "ask"


def test_a_question_that_was_put_off_is_asked_if_the_wire_cannot_read(app, postgres):
    app.policy("databases: {untouched: ['localhost:5432']}\n")
    postgres.sql("CREATE DATABASE b_test")
    done = app.sh("psql b_test -c 'DROP DATABASE shop'")
    postgres.sql("DROP DATABASE b_test")
    assert (done.returncode, "corral cannot read" in done.stderr) == (126, True)


def test_a_server_on_data_that_commands_made_is_theirs(lab, template, scratch, installed):
    app = lab.admit(copy_project(template, scratch, installed, NOBODY))
    # With a loopback of its own: the lab's PostgreSQL, on the same port, is out of reach.
    app.policy("network: none\n")
    start = f"""{redis_server(scratch)} --port 7000 --save '' > /dev/null 2>&1 &
        until redis-cli -p 7000 set a 1 2> /dev/null; do sleep 0.05; done;"""
    app.write(
        "steps",
        f"""set -e
        {POSTGRES}/initdb --no-sync -U postgres pg > /dev/null
        {POSTGRES}/pg_ctl -D pg -o '-k /tmp -F' -l pg.log start > /dev/null
        {start}
        psql -h 127.0.0.1 -U postgres -c 'ALTER SYSTEM SET work_mem = 999'
        psql -h /tmp -U postgres -c 'DROP SCHEMA public CASCADE'
        redis-cli -p 7000 flushall
        redis-cli -p 7000 shutdown nosave
        {POSTGRES}/pg_ctl -D pg -m immediate stop > /dev/null
        """,
    )
    done = app.corral("sh", "steps")
    if done.returncode:
        app.corral("stop")
    assert (done.returncode, done.stdout.split("\n")) == (
        0,
        ["OK", "ALTER SYSTEM", "DROP SCHEMA", "OK", ""],
    ), done.stderr

    # The same server on a person's data.
    app.host(
        "sh",
        "-c",
        f"mkdir cache; cd cache; {start} redis-cli -p 7000 save; redis-cli -p 7000 shutdown",
        check=True,
    )
    app.write(
        "steps", f"cd cache; {start} echo flushall | redis-cli -p 7000; redis-cli -p 7000 dbsize; kill -9 $!"
    )
    done = app.corral("sh", "steps")
    assert (done.returncode, done.stdout.split()[-1], refusals(app)[0]["rule"]) == (126, "1", "redis.flush")
