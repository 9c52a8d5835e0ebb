"""MariaDB, through PyMySQL and its own client."""

from tests.support.lab import PASSWORD, is_whole, questions, refusals, script

LOGIN = f"-h 127.0.0.1 -u shop -p{PASSWORD} shop"
PRELUDE = f"""
import pymysql

def connect(**options):
    return pymysql.connect(host="127.0.0.1", user="shop", password="{PASSWORD}", database="shop", **options)

def run(*statements):
    cursor = db.cursor()
    try:
        for statement in statements:
            cursor.execute(statement)
            while cursor.nextset():
                pass
        print("ok")
    except pymysql.Error as error:
        print("refused" if error.args[1].startswith("corral: refused") else error.args[1][:60])
"""


def test_statements_are_judged_and_nothing_of_their_transaction_is_committed(app, mariadb):
    code = (
        PRELUDE
        + r"""
db = connect(ssl={"check_hostname": False})
run("INSERT INTO users VALUES (4, 'Noa')", "DROP TABLE orders")
run("COMMIT")
db = connect(autocommit=True, client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS)
run("SELECT 1; TRUNCATE orders")
run("/*!50000 DELETE FROM orders */")
run("PREPARE wipe FROM 'DELETE FROM orders'", "EXECUTE wipe")
run("SET @wipe = concat('TRUNC', 'ATE orders')", "PREPARE wipe FROM @wipe", "EXECUTE wipe")
run("EXECUTE IMMEDIATE @wipe")
run("BEGIN NOT ATOMIC SELECT 1; DROP TABLE orders; END")
run(r"SELECT 'a\'; DROP TABLE orders; -- '")
run("SET sql_mode = NO_BACKSLASH_ESCAPES", r"SELECT 'a\'; DROP TABLE orders; -- '")
# The server takes one statement at a time from this client, and so must the relay.
db = connect(autocommit=True)
run("SELECT 1; INSERT INTO users VALUES (4, 'Noa')")
"""
    )
    done = app.corral(*script(app, code))
    *outcomes, last = done.stdout.splitlines()
    assert (done.returncode, outcomes) == (126, [*["refused"] * 8, "ok", "refused"]), done.stderr
    assert "error in your SQL syntax" in last and is_whole(mariadb)
    assert refusals(app)[0]["command"] == "MySQL at 127.0.0.1:3306, database shop: DROP TABLE orders"


def test_many_rows_are_held_and_rolled_back(app, mariadb):
    mariadb.sql("CREATE TABLE old ENGINE = MyISAM SELECT * FROM orders")
    code = (
        PRELUDE
        + """
db = connect(autocommit=True)
run("DELETE FROM orders WHERE total = 5")
run("LOCK TABLES orders WRITE", "UPDATE orders SET total = 0 WHERE total = 5")
run("SELECT * FROM users")
halves = "DELETE FROM orders WHERE id <= 700", "DELETE FROM orders WHERE id > 700"
run("UNLOCK TABLES", "BEGIN", *halves, "COMMIT")
run("DELETE FROM old WHERE total = 5")
db = connect()
run("UPDATE orders SET total = 0 WHERE total = 5", "CREATE TABLE commits (id int)")
run("SAVEPOINT a", "DELETE FROM orders WHERE total = 5", "ROLLBACK TO a", "COMMIT")
"""
    )
    done = app.corral(*script(app, code))
    assert done.stdout.splitlines() == [
        "refused",
        "refused",
        "Table 'users' was not locked with LOCK TABLES",
        "refused",
        "corral: a table without transactions could not be rolled bac",
        "refused",
        "ok",
    ]
    assert done.returncode == 126 and "1,500 rows" in done.stderr and is_whole(mariadb)

    exit_code, _ = app.answer("y", "-c", f"mariadb {LOGIN} -e 'DELETE FROM orders WHERE total = 5'")
    assert (exit_code, mariadb.sql("SELECT count(*) FROM orders")) == (0, [0])


def test_the_client_sees_what_it_would_see_without_corral(app, mariadb):
    app.write("rows.txt", "".join(f"{number}\tline\n" for number in range(10, 20000)))
    app.write(
        "work.sql",
        """
CREATE TABLE notes (id int PRIMARY KEY, body longtext);
LOAD DATA LOCAL INFILE 'rows.txt' INTO TABLE notes;
DELETE FROM notes WHERE id < 15;
SELECT ROW_COUNT(), 'row_count()', @@autocommit, @@in_transaction;
UPDATE notes SET id = 16 WHERE id = 15;
UPDATE IGNORE notes SET id = 16 WHERE id = 15;
DELETE FROM notes WHERE id = 20 RETURNING *;
DELIMITER //
CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END//
CALL two(); UPDATE notes SET body = 'a;b' WHERE id = 21;
SELECT * FROM notes WHERE id = 21; SELECT nothing; SELECT 3//
DELIMITER ;
SELECT repeat('x', 17000000), NULL;
SELECT * FROM notes;
use mysql
use shop
DROP TABLE notes;
""",
    )
    client = (
        f"mariadb {LOGIN} --force --compress --ssl --local-infile --max-allowed-packet=64M --show-warnings"
    )
    app.write("work.sh", f"cat work.sql | {client} 2>&1 | cut -c1-200\n")
    plain = app.host("sh", "work.sh")
    mariadb.sql("DROP PROCEDURE two")
    relayed = app.corral("sh", "work.sh")
    assert "ROW_COUNT()" in plain.stdout and "19999" in plain.stdout
    assert (relayed.returncode, relayed.stdout.splitlines()) == (0, plain.stdout.splitlines()), relayed.stderr


def test_prepared_statements_are_judged_when_they_run(app, mariadb, node_modules):
    app.write(
        "job.js",
        f"""
const login = {{ host: "127.0.0.1", user: "shop", password: "{PASSWORD}", database: "shop" }};
require("mysql2/promise").createConnection(login).then(async db => {{
  const attempt = (...query) => db.execute(...query).then(([r]) => r.affectedRows ?? r.length, e => e.errno);
  await db.prepare("DROP TABLE orders");
  console.log(await attempt("SELECT * FROM users WHERE id < ?", [3]));
  console.log(await attempt("UPDATE orders SET total = ? WHERE id < ?", [5, 4]));
  console.log(await attempt("UPDATE orders SET total = ? WHERE id < ?", [0, 9999]));
  console.log(await attempt("UPDATE users SET name = ?", ["Kim"]));
  await db.changeUser(login);
  console.log(await attempt("DROP TABLE orders"));
  await db.end();
}});
""",
    )
    done = app.corral("node", "job.js", env={"NODE_PATH": str(node_modules)})
    assert done.stdout.split() == ["2", "3", "1227", "1227", "1227"], done.stderr
    assert is_whole(mariadb)


def test_a_granted_socket_is_read_and_the_gates_yes_holds(app, mariadb):
    app.policy(f"credentials: [{{programs: [mariadb], paths: [{mariadb.socket_path}]}}]\n")
    client = f"mariadb -S {mariadb.socket_path} -u root shop"
    assert app.sh(f"{client} -e 'DELETE FROM orders WHERE total = 5'").returncode == 126
    assert app.answer("y", "-c", f"{client} -e 'DROP TABLE orders'")[0] == 0
    assert (mariadb.sql("SHOW TABLES"), len(questions(app))) == (["users"], 2)
