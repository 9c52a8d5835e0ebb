import subprocess
from contextlib import closing

import pytest

from tests.support.lab import PASSWORD, Lab
from tests.support.sandbox import remove_landlock_folder


@pytest.fixture(scope="session")
def lab(shared_scratch):
    (shared_scratch / "lab").mkdir()
    with closing(Lab(shared_scratch / "lab")) as made:
        yield made


@pytest.fixture
def app(lab, project):
    """The sample project, inside the lab."""
    yield lab.admit(project)
    remove_landlock_folder(project)


@pytest.fixture(scope="session")
def postgres_server(lab):
    server = lab.postgres()
    server.sql("CREATE DATABASE shop", "postgres")
    return server


@pytest.fixture
def postgres(postgres_server, project):
    """The person's database `shop`, with 3 users and 1,500 orders, which all belong to the first."""
    postgres_server.sql(
        """DROP SCHEMA public CASCADE; CREATE SCHEMA public;
        CREATE TABLE users (id int PRIMARY KEY, name text);
        CREATE TABLE orders (id int PRIMARY KEY, total int, buyer int REFERENCES users ON DELETE CASCADE);
        INSERT INTO users VALUES (1, 'Kim'), (2, 'Lee'), (3, 'Max');
        INSERT INTO orders SELECT n, 5, 1 FROM generate_series(1, 1500) n"""
    )
    project.write(project.home / "pgpass", f"*:*:*:postgres:{PASSWORD}\n").chmod(0o600)
    project.env |= {"PGHOST": "127.0.0.1", "PGUSER": "postgres", "PGDATABASE": "shop"}
    project.env["PGPASSFILE"] = str(project.home / "pgpass")
    return postgres_server


@pytest.fixture(scope="session")
def mariadb_server(lab):
    return lab.mariadb()


@pytest.fixture
def mariadb(mariadb_server):
    mariadb_server.sql(
        """DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop;
        CREATE TABLE users (id int PRIMARY KEY, name text);
        CREATE TABLE orders (id int PRIMARY KEY, total int);
        INSERT INTO users VALUES (1, 'Kim'), (2, 'Lee'), (3, 'Max');
        INSERT INTO orders SELECT seq, 5 FROM seq_1_to_1500""",
        None,
    )
    return mariadb_server


@pytest.fixture(scope="session")
def redis_server(lab):
    return lab.redis()


@pytest.fixture
def cache(redis_server):
    redis_server.flushall()
    redis_server.script_flush()
    redis_server.mset({f"cart:{number}": "full" for number in range(1500)})
    return redis_server


@pytest.fixture(scope="session")
def node_modules(shared_scratch):
    """A folder for NODE_PATH, with `pg` and `mysql2` in it."""
    install = "npm install --no-audit --no-fund --prefer-offline pg@8.16.3 mysql2@3.14.5 --prefix".split()
    subprocess.run([*install, shared_scratch / "node"], check=True, capture_output=True)
    return shared_scratch / "node/node_modules"
