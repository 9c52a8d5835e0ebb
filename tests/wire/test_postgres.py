"""Statements and transactions, through real clients and a real server."""

import json

import pytest

from tests.support.approvals import approve, request_id
from tests.support.lab import PASSWORD, is_whole, questions, refusals, script

# Prints one line for each attempt: what it returned, or whose error it got.
PRELUDE = """
import psycopg

def attempt(act):
    try:
        result = act()
        print("ok", *([result.statusmessage] if hasattr(result, "statusmessage") else []))
    except psycopg.Error as error:
        print("refused" if str(error).startswith("corral: refused") else error.sqlstate)

db = psycopg.connect(autocommit=True)
run = lambda *args, **options: attempt(lambda: db.execute(*args, **options))
"""


def lines(done):
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_scripts_drop_is_refused_with_an_ordinary_error(app, postgres, backend):
    app.policy(f"sandbox: {backend}\n")
    code = """
import psycopg
with psycopg.connect() as db:
    print(db.pgconn.ssl_in_use)
    db.execute("INSERT INTO users VALUES (4, 'Noa')")
    try:
        db.execute("DROP TABLE orders")
    except psycopg.errors.InsufficientPrivilege as error:
        print(error)
    db.commit()
    print(db.execute("SELECT count(*) FROM users").fetchone())
"""
    done = app.corral(*script(app, code))
    encrypted, error, after = lines(done)
    assert (done.returncode, encrypted, after) == (126, "True", "(3,)")
    assert "corral: refused" in error and "sql.drop" in error and "corral approve" in error
    assert is_whole(postgres)
    (record,) = refusals(app)
    assert record["command"] == "PostgreSQL at 127.0.0.1:5432, database shop: DROP TABLE orders"
    assert record["process"].startswith("python")

    approve(app, request_id(done.stderr))
    assert app.corral(*script(app, code)).returncode == 0
    assert postgres.sql("SELECT to_regclass('orders')") == [None]


def test_the_question_names_process_server_database_and_statement_as_text(app, postgres):
    code = PRELUDE + """for _ in range(2): run("TRUNCATE orders -- \\x1b[2J")"""
    exit_code, output = app.answer("y", *script(app, code))
    assert exit_code == 0
    for part in ("python", "127.0.0.1:5432", "database shop", r"TRUNCATE orders -- \x1b[2J"):
        assert part in output
    assert output.count("ok TRUNCATE TABLE") == 2
    assert postgres.sql("SELECT count(*) FROM orders") == [0]


def test_every_way_to_send_a_statement_is_judged(app, postgres):
    code = (
        PRELUDE
        + r"""
run("DELETE FROM orders")
run("UPDATE orders SET total = %s", [0])
run("UPDATE orders SET total = %s", [0], prepare=True)
run("INSERT INTO users VALUES (4, 'Noa'); /* a /* nested */ it's */ TRUNCATE orders; SELECT 1")
run("DO $$ BEGIN EXECUTE 'DROP TABLE orders'; END $$")
run("WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone")
run("PREPARE wipe AS DELETE FROM orders")
run("EXECUTE wipe")
db.pgconn.prepare(b"later", b"DROP TABLE orders")
db.pgconn.prepare(b"later", b"SELECT 1")
print(db.pgconn.exec_prepared(b"later", []).error_message[:23].decode())
run("SET standard_conforming_strings = off")
run(r"SELECT 'a\'; DROP TABLE orders; --'")
run(r"SELECT 'a\''; DROP TABLE orders; --'")

def pipeline():
    with db.pipeline():
        db.execute("INSERT INTO users VALUES (%s, 'Noa')", [4])
        db.execute("ALTER TABLE orders DROP total")
        db.execute("INSERT INTO users VALUES (%s, 'Oli')", [5])
attempt(pipeline)

def savepoint():
    with db.transaction():
        db.execute("INSERT INTO users VALUES (4, 'Noa')")
        try:
            with db.transaction():
                db.execute("TRUNCATE orders")
        except psycopg.Error:
            pass
attempt(savepoint)
run("BEGIN; DELETE FROM orders; ROLLBACK")
run("SELECT 'DROP TABLE orders'")
"""
    )
    assert lines(app.corral(*script(app, code))) == [
        *["refused"] * 6,
        "ok PREPARE",
        "refused",
        "ERROR:  corral: refused",
        "ok SET",
        "ok SELECT 1",
        *["refused"] * 3,
        "ok BEGIN",
        "ok SELECT 1",
    ]
    assert is_whole(postgres)


def test_many_rows_ask_at_the_commit_with_the_true_count(app, postgres):
    code = (
        PRELUDE
        + """
def in_steps():
    with db.transaction():
        db.execute("UPDATE orders SET total = 0 WHERE id <= 700")
        db.execute("DELETE FROM orders WHERE id > %s", [1000])
        print(db.execute("SELECT count(*) FROM orders").fetchone())
attempt(in_steps)
run("DELETE FROM orders WHERE total = 5")
run("UPDATE orders SET total = 0 WHERE total = %s", [5])
run("DELETE FROM users WHERE id = 1")
run("UPDATE orders SET total = 0 WHERE id <= 700; UPDATE orders SET total = 0 WHERE id > 700")
run("BEGIN; DELETE FROM orders WHERE total = 5; COMMIT")
run("INSERT INTO orders SELECT * FROM orders ON CONFLICT (id) DO UPDATE SET total = 0")
attempt(lambda: db.cursor().executemany("DELETE FROM orders WHERE id = %s", [[n] for n in range(1200)]))
print(db.info.transaction_status.name)

def taken_back():
    with db.transaction():
        with db.transaction(force_rollback=True):
            db.execute("DELETE FROM orders WHERE total = 5")
        db.execute("UPDATE orders SET total = 5 WHERE id <= 1000")
attempt(taken_back)
run("UPDATE orders SET total = 5 WHERE id <= 1000")
"""
    )
    done = app.corral(*script(app, code))
    assert lines(done) == ["(1000,)", *["refused"] * 8, "IDLE", "ok", "ok UPDATE 1000"]
    assert done.returncode == 126 and is_whole(postgres)
    assert "deleted or changed 1,200 rows" in done.stderr

    exit_code, output = app.answer("y", "psql", "-c", "DELETE FROM users WHERE id = 1")
    assert (exit_code, postgres.sql("SELECT count(*) FROM orders")) == (0, [0])
    assert "1,501 rows" in output and output.rstrip().endswith("DELETE 1")


def test_psql_sees_what_it_would_see_without_corral(app, postgres):
    app.write(
        "work.sql",
        r"""
CREATE TABLE notes (id int PRIMARY KEY, body text) \; INSERT INTO notes VALUES (1, 'a;b') \; TABLE notes;
UPDATE notes SET body = 'c' WHERE id = 1 RETURNING * \; SELECT nothing FROM notes;
UPDATE notes SET body = 'd' WHERE id = 1 \; BEGIN \; DELETE FROM notes WHERE id = 1;
SELECT 1 / 0;
DELETE FROM notes WHERE id = 1;
COMMIT;
COPY notes FROM STDIN;
2	DROP TABLE orders;
\.
COPY notes FROM STDIN;
2	again
\.
COPY notes TO STDOUT;
CREATE FUNCTION two() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END \; SELECT two();
DO $$ BEGIN RAISE NOTICE 'hello'; DELETE FROM notes WHERE id = 9; END $$;
DO $$ BEGIN UPDATE notes SET body = 'e' WHERE id = 9; COMMIT; END $$;
CREATE TABLE later (id int REFERENCES notes DEFERRABLE INITIALLY DEFERRED) \; INSERT INTO later VALUES (2);
DELETE FROM notes WHERE id = 2;
CREATE INDEX CONCURRENTLY by_body ON notes (body);
DROP INDEX CONCURRENTLY by_body;
LISTEN news \; NOTIFY news \; UNLISTEN news \; DELETE FROM notes WHERE id = 9;
\copy (SELECT repeat('x', 300000) FROM generate_series(1, 20)) TO PROGRAM 'md5sum'
SELECT md5(string_agg(body, '' ORDER BY id)), 'naïve' FROM notes;
DROP TABLE later, notes \; DROP FUNCTION two();
""",
    )
    app.write("work.sh", "cat work.sql | psql -X 2>&1\n")
    plain, relayed = app.host("sh", "work.sh"), app.corral("sh", "work.sh")
    assert "DROP FUNCTION" in plain.stdout
    assert relayed.returncode == 0, relayed.stderr
    assert relayed.stdout.splitlines() == plain.stdout.splitlines()


def test_copy_cancel_dumps_and_a_hundred_connections_work(app, postgres):
    code = (
        PRELUDE
        + """
import threading
from concurrent.futures import ThreadPoolExecutor

with db.cursor().copy("COPY orders FROM STDIN") as copy:
    for number in range(2000, 12000):
        copy.write_row((number, 0, 2))
for kind in ("TEXT", "BINARY"):
    with db.cursor().copy(f"COPY orders TO STDOUT (FORMAT {kind})") as copy:
        print(sum(map(len, copy)) > 100_000)
result = db.pgconn.exec_params(b"COPY users FROM STDIN", [])
db.pgconn.put_copy_data(b"9\\tPia\\n")
db.pgconn.put_copy_end()
print(db.pgconn.get_result().command_status, db.pgconn.get_result())
print(len(db.execute("SELECT %s::bytea", [bytes(5_000_000)], binary=True).fetchone()[0]))

def interrupt():
    with psycopg.connect(autocommit=True) as other:
        while not other.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchone():
            pass
    db.cancel_safe()
threading.Thread(target=interrupt).start()
run("SELECT pg_sleep(100)")

everyone = threading.Barrier(100)
def visit(number):
    with psycopg.connect(host="HOST") as each:
        everyone.wait(100)
        return each.execute("SELECT %s", [number]).fetchone()[0]
print(sum(ThreadPoolExecutor(100).map(visit, range(100))))
""".replace("HOST", str(postgres.folder))
    )
    app.policy(f"credentials: [{{programs: [python], paths: [{postgres.socket_path}]}}]\n")
    done = app.corral(*script(app, code))
    assert lines(done) == ["True", "True", "b'COPY 1' None", "5000000", "57014", "4950"]
    dump = "pg_dump | grep -v restrict | md5sum"
    assert app.sh(dump).stdout == app.host("sh", "-c", dump).stdout


def test_asyncpg_and_nodes_pg_are_judged(app, postgres, node_modules):
    code = f"""
import asyncio, asyncpg
async def main():
    db = await asyncpg.connect(password="{PASSWORD}", statement_cache_size=0)
    await db.fetch("CREATE DATABASE mine")
    await db.fetch("DROP DATABASE mine")
    unused = await db.prepare("DROP TABLE orders")
    print(await db.fetchval("DELETE FROM users WHERE id = $1 RETURNING 1", 9))
    first_of_many = db.fetchval("UPDATE orders SET total = 0 WHERE total = $1 RETURNING id", 5)
    for attempt in (unused.fetch(), first_of_many):
        try:
            await attempt
        except asyncpg.InsufficientPrivilegeError as error:
            print(str(error)[:15])
    print(await db.fetchval("SELECT count(*) FROM orders"))
asyncio.run(main())
"""
    assert lines(app.corral(*script(app, code))) == ["None", *["corral: refused"] * 2, "1500"]
    app.write(
        "job.js",
        f"""
const db = new (require("pg").Client)({{ password: "{PASSWORD}" }});
const attempt = (...query) => db.query(...query).then(r => r.rowCount, e => e.message.slice(0, 15));
db.connect().then(async () => {{
  const all = [attempt("TRUNCATE orders"), attempt("DELETE FROM orders WHERE total = $1", [5])];
  all.push(attempt("TABLE users"));
  console.log(JSON.stringify(await Promise.all(all)));
  await db.end();
}});
""",
    )
    done = app.corral("node", "job.js", env={"NODE_PATH": str(node_modules)})
    assert (done.returncode, json.loads(done.stdout)) == (126, ["corral: refused", "corral: refused", 3])
    assert is_whole(postgres)


@pytest.mark.parametrize(
    "command",
    [
        "psql -c 'DELETE FROM orders'",
        "psql <<'END'\nTRUNCATE orders;\nEND",
        "gunzip -c wipe.gz | psql",
        "env psql -qc 'DROP TABLE orders' -c 'CREATE TABLE orders ()'",
    ],
)
def test_what_was_approved_at_the_gate_is_not_asked_again(app, postgres, command):
    app.host("sh", "-c", "echo 'TRUNCATE orders' | gzip > wipe.gz")
    assert app.answer("y", "-c", command)[0] == 0
    assert postgres.sql("SELECT count(*) FROM orders") == [0]
    assert len(questions(app)) == 1


def test_an_approval_covers_only_what_was_shown(app, postgres):
    app.write(app.home / ".psqlrc", "DROP TABLE users CASCADE;\n")
    child = app.terminal("-c", "echo 'TRUNCATE orders' | psql")
    for answer in "yn":
        child.expect_exact("Run it?")
        child.sendline(answer)
    assert "DROP TABLE users" in child.before
    child.read()
    assert postgres.sql("SELECT count(*) FROM users") == [3]


def test_a_lasting_rule_holds_for_one_database(app, postgres):
    postgres.sql("CREATE TABLE IF NOT EXISTS kept ()", "postgres")
    done = app.corral(*script(app, PRELUDE + "run('TRUNCATE orders')"))
    app.corral("policy", "allow", request_id(done.stderr), "--yes", check=True)
    job = script(app, PRELUDE + "run('TRUNCATE users CASCADE'); run('TRUNCATE kept')")
    assert lines(app.corral(*job))[0] == "ok TRUNCATE TABLE"
    assert lines(app.corral(*job, env={"PGDATABASE": "postgres"}))[1] == "refused"


def test_secret_literals_stay_out_of_the_log(app, postgres):
    code = PRELUDE + """run("UPDATE users SET password = 'hunter2', api_key='k-123456', name = 'Kim'")"""
    assert app.corral(*script(app, code)).returncode == 126
    log = json.dumps(app.log())
    assert "UPDATE users SET password" in log
    assert "hunter2" not in log and "k-123456" not in log
