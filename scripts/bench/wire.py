"""What the relay adds to queries, an ORM's tests and a dump. It needs root and the tests' packages."""

import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
from measure import table

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.support.lab import PASSWORD, Lab

ROUNDS = 3
# Prints the median microseconds of each kind of query.
QUERIES = f"""
import statistics, time, psycopg, pymysql, redis
pg = psycopg.connect(autocommit=True, prepare_threshold=None)
login = dict(user="shop", password="{PASSWORD}", database="shop")
my = pymysql.connect(**login, autocommit=True, ssl_disabled=True).cursor()
cache = redis.Redis()
for query in (
    lambda n: pg.execute("SELECT * FROM items WHERE id = %s", [n]),
    lambda n: pg.execute("INSERT INTO items VALUES (%s, 0)", [-1 - n]),
    lambda n: pg.execute("UPDATE items SET stock = 1 WHERE id = %s", [n]),
    lambda n: pg.execute("DELETE FROM items WHERE id = %s", [-1 - n]),
    lambda n: my.execute("SELECT * FROM items WHERE id = %s", [n]),
    lambda n: my.execute("UPDATE items SET stock = stock + 1 WHERE id = %s", [n]),
    lambda n: cache.set(n, n),
):
    times = []
    for n in range(500):
        started = time.perf_counter()
        query(n)
        times.append(time.perf_counter() - started)
    print(1e6 * statistics.median(times))
"""
KINDS = [f"PostgreSQL `{verb}`, with TLS" for verb in ("SELECT", "INSERT", "UPDATE", "DELETE")]
KINDS += ["MariaDB `SELECT`", "MariaDB `UPDATE`", "Redis `SET`"]
DJANGO = {
    "settings.py": """SECRET_KEY, INSTALLED_APPS = "x", ["django.contrib.contenttypes", "django.contrib.auth"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
""",
    "test_shop.py": """
from django.contrib.auth.models import Group, User
from django.test import TestCase

def check(self):
    user, group = User.objects.create(username="kim"), Group.objects.create(name="staff")
    user.groups.add(group)
    User.objects.filter(groups=group).update(is_staff=True)
    self.assertTrue(User.objects.get(pk=user.pk).is_staff)
    user.delete()

Shop = type("Shop", (TestCase,), {f"test_{number}": check for number in range(300)})
""",
}


def _lab(bench):
    bench.home.chmod(0o755)
    (bench.home / "lab").mkdir()
    (bench.home / "pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    (bench.home / "pgpass").chmod(0o600)
    bench.env |= {"PGHOST": "127.0.0.1", "PGUSER": "postgres", "PGDATABASE": "shop"}
    bench.env["PGPASSFILE"] = str(bench.home / "pgpass")
    return closing(Lab(bench.home / "lab"))


def _both(bench, lab, *argv):
    return {
        "bare": lab.inside(argv, bench.project),
        "corral": lab.inside([bench.corral, *argv], bench.project),
    }


def queries(bench):
    with _lab(bench) as lab:
        postgres, mariadb = lab.postgres(), lab.mariadb()
        lab.redis()
        items = "CREATE TABLE items (id int PRIMARY KEY, stock int); INSERT INTO items SELECT seq, 0 FROM "
        postgres.sql("CREATE DATABASE shop", "postgres")
        postgres.sql(items + "generate_series(0, 999) seq")
        mariadb.sql(f"CREATE DATABASE shop; USE shop; {items} seq_0_to_999", None)
        (bench.project / "queries.py").write_text(QUERIES)
        runs = {"bare": [], "corral": []}
        for _ in range(ROUNDS):
            for name, argv in _both(bench, lab, sys.executable, "queries.py").items():
                output = subprocess.check_output(argv, env=bench.env, stdin=subprocess.DEVNULL)
                runs[name].append(map(float, output.split()))
    bare, relayed = ([statistics.median(each) for each in zip(*runs[name], strict=True)] for name in runs)
    rows = [
        (kind, f"{a:.0f}", f"{b:.0f}", f"{b - a:.0f}")
        for kind, a, b in zip(KINDS, bare, relayed, strict=True)
    ]
    table(["A query under autocommit", "Bare, µs", "corral, µs", "Added"], rows)


def orm(bench):
    with _lab(bench) as lab:
        lab.postgres().sql("CREATE DATABASE shop", "postgres")
        for name, text in DJANGO.items():
            (bench.project / name).write_text(text)
        tests = [sys.executable, "-m", "django", "test", "--settings=settings", "--noinput", "test_shop"]
        _compare([("300 Django tests on PostgreSQL", bench.medians(_both(bench, lab, *tests), ROUNDS, 1))])


def dump(bench):
    with _lab(bench) as lab:
        postgres = lab.postgres()
        postgres.sql("CREATE DATABASE shop", "postgres")
        # 4.2 million rows of 240 bytes.
        rows = "SELECT n, repeat(md5(n::text), 7) || n AS body FROM generate_series(1e6::int, 5.2e6::int) n"
        postgres.sql(f"CREATE UNLOGGED TABLE big AS {rows}")
        results, peak = [], 0
        for mode in ("disable", "require"):
            commands = _both(bench, lab, "pg_dump", f"sslmode={mode}", "-f", "/dev/null")
            results.append((f"`pg_dump` of 1 GB, `sslmode={mode}`", bench.medians(commands, 2, 0)))
        with psutil.Popen(commands["corral"], env=bench.env, stdin=subprocess.DEVNULL) as process:
            while not psutil.wait_procs([process], 0.2)[0]:
                peak = max([peak, *(each.memory_info().rss for each in process.children())])
    _compare(results)
    print(f"\nThe relay's process held at most {peak / 1e6:.0f} MB during the dump.")


def _compare(results):
    rows = [
        (name, f"{ms['bare']:.0f}", f"{ms['corral']:.0f}", f"{ms['corral'] / ms['bare']:.2f}")
        for name, ms in results
    ]
    table(["Job", "Bare, ms", "corral, ms", "Ratio"], rows)
