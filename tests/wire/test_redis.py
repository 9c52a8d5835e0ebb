"""Redis, through redis-py and redis-cli."""

import pytest

from tests.support.lab import questions, refusals, script

CODE = """
import redis, socket

def attempt(act):
    try:
        print(act())
    except redis.ResponseError as error:
        print("refused" if "corral: refused" in str(error) else error)

cache = redis.Redis(HOW)
attempt(cache.flushall)
attempt(lambda: cache.delete(*cache.keys("cart:*")))
attempt(lambda: cache.register_script("return redis.call('flushdb')")())
attempt(lambda: cache.config_set("maxmemory", 1))
attempt(lambda: cache.pipeline().set("new", 1).flushdb().execute())
print([type(each).__name__ for each in cache.pipeline(False).get("cart:1").flushdb().ping().execute(False)])
attempt(lambda: cache.set("flushall", bytes(3_000_000)) and len(cache.getdel("flushall")))
news = cache.pubsub(ignore_subscribe_messages=True)
news.subscribe("news")
news.get_message(timeout=60)
cache.publish("news", "FLUSHALL")
print(next(news.listen())["data"])
"""


@pytest.mark.parametrize("way", ["tcp", "tls", "socket"])
def test_commands_are_judged_and_replies_stay_in_order(app, cache, way):
    how = {
        "tcp": "",
        "tls": "port=6380, ssl=True, ssl_cert_reqs=None",
        "socket": f"unix_socket_path='{cache.socket_path}'",
    }
    app.policy(f"credentials: [{{programs: [python], paths: [{cache.socket_path}]}}]\n")
    done = app.corral(*script(app, CODE.replace("HOW", how[way])), env={"REDIS_PORT": "6380"})
    replies = "['bytes', 'ResponseError', 'bool']"
    assert done.stdout.splitlines() == [*["refused"] * 5, replies, "3000000", "b'FLUSHALL'"], done.stderr
    assert (done.returncode, cache.dbsize()) == (126, 1500)
    assert refusals(app)[0]["command"].endswith(": FLUSHALL")
    if way == "tcp":  # By now the server has the script, and only its hash is sent.
        assert (
            app.corral(
                "redis-cli", "evalsha", cache.script_load("return redis.call('flushdb')"), 0
            ).returncode
            == 126
        )


def test_typed_commands_scratch_and_the_gates_yes(app, cache):
    app.policy("databases: {scratch: [localhost/9]}\n")
    code = """
import socket
with socket.create_connection(("localhost", 6379)) as cache:
    cache.sendall(b'select 9\\r\\nflushdb\\r\\n"flushall"\\r\\nselect 0\\r\\nflushdb\\r\\n')
    cache.shutdown(socket.SHUT_WR)
    print(*(line[:4] for line in cache.makefile()))
"""
    assert app.corral(*script(app, code)).stdout.split() == ["+OK", "+OK", "-ERR", "+OK", "-ERR"]
    assert cache.dbsize() == 1500
    assert app.answer("y", "redis-cli", "flushall")[0] == 0
    assert (cache.dbsize(), len(questions(app))) == (0, 2)
