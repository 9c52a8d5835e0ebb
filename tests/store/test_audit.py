"""The log's format: what it keeps, what verification finds, and what it survives."""

import json
import os
import random
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.base import locations
from corral.base.errors import CorralError
from corral.model.policy import Audit, Policy
from corral.model.scope import Scope
from corral.store import keys
from corral.store.audit import reading
from corral.store.audit.append import Log
from corral.store.audit.verify import verify

SIGNER = """
import base64, sys
from cryptography.hazmat.primitives.serialization import load_ssh_private_key
signature = load_ssh_private_key(open(sys.argv[1], "rb").read(), None).sign(sys.stdin.buffer.read())
forms = {"raw": signature, "hex": signature.hex().encode(), "base64": base64.encodebytes(signature)}
sys.stdout.buffer.write(forms[sys.argv[2]])
"""


def policy(**audit):
    return Policy(Scope("/nowhere/shop", allowed=("/nowhere/shop",)), audit=Audit(**audit))


def write(count, **audit):
    log = Log(policy(**audit))
    for number in range(count):
        log.append("decision", {"command": f"echo {number}"})


def check(path=None, trusted=None, **options):
    with reading.snapshot(path) as log:
        return verify(log, keys.remembered() if trusted is None else trusted, **options)


def problems(**options):
    return "\n".join(check(**options).problems)


def in_child(action):
    pid = os.fork()
    if pid == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


@pytest.fixture
def folder():
    return Path(locations.state_dir()) / "log"


@pytest.fixture
def lines(folder):
    write(5)
    return (folder / "audit.jsonl").read_bytes().splitlines(keepends=True)


def test_records_are_numbered_chained_and_signed(lines):
    records = [json.loads(line) for line in lines]
    assert [(r["v"], r["seq"]) for r in records] == [(1, n) for n in range(1, 6)]
    assert records[1]["prev"] == locations.sha256(lines[0].rstrip(b"\n"))
    report = check()
    assert (report.problems, report.records, report.signers) == ([], 5, {records[0]["key"]})


def test_only_the_owner_can_read_it(folder, lines):
    (folder / "audit.jsonl").chmod(0o644)
    write(1)
    for path in (folder, *folder.iterdir(), folder.parent / "keys/audit"):
        assert path.stat().st_mode & 0o077 == 0, path


@pytest.mark.parametrize(
    ("tamper", "found"),
    [
        (lambda x: [*x[:2], x[2].replace(b"echo", b"ECHO"), *x[3:]], "record 3 was edited"),
        (lambda x: [*x[:4], x[4].replace(b"echo", b"ECHO")], "record 5 was edited"),
        (lambda x: x[:2] + x[3:], "record 3 is missing"),
        (lambda x: x[2:], "records 1 to 2 are missing"),
        (lambda x: [x[0], x[2], x[1], *x[3:]], "record 2 is out of order"),
        (lambda x: [*x, x[4]], "record 5 is out of order"),
        (lambda x: x[:4], "cut off: record 5 is missing"),
        (lambda x: [*x[:4], x[4][:80]], "cut off: record 5 is missing"),
        (lambda x: [], "cut off: records 1 to 5 are missing"),
        (lambda x: [*x, b"hello\n"], "is not a record"),
    ],
)
def test_tampering_is_found_and_later_records_do_not_cover_it(folder, lines, tamper, found):
    (folder / "audit.jsonl").write_bytes(b"".join(tamper(lines)))
    assert found in problems()
    write(2)
    assert problems()


def test_every_changed_byte_is_found(folder):
    write(2)
    data = (folder / "audit.jsonl").read_bytes()
    for at in range(len(data)):
        (folder / "audit.jsonl").write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        assert problems(), at


@pytest.mark.parametrize(
    "head", [None, "1 3 {hash} {secret}", "1 0 {hash} {secret}", "1 2 {hash} guess", "?"]
)
def test_no_head_can_be_made_for_a_shortened_log(folder, lines, head):
    secret = (folder / "head").read_text().split()[-1]
    (folder / "audit.jsonl").write_bytes(b"".join(lines[:3]))
    (folder / "head").unlink()
    if head:
        (folder / "head").write_text(head.format(hash=locations.sha256(lines[2].rstrip()), secret=secret))
    assert "head" in problems()
    write(1)
    assert "when record 4 was written" in problems()


def test_a_copy_verifies_with_the_public_key_alone(folder, lines, tmp_path):
    public = keys.public_half(keys.path_of("audit"))
    shutil.move(folder, tmp_path / "copy")
    stranger = keys.create("stranger")
    shutil.rmtree(locations.state_dir())
    assert check(str(tmp_path / "copy"), [public]).records == 5
    assert not problems(path=str(tmp_path / "copy/audit.jsonl"), trusted=[public])
    assert "not trusted" in problems(path=str(tmp_path / "copy"), trusted=[stranger])


def test_rotation_keeps_the_chain(folder):
    write(20, rotate_size=1000)
    rotated = sorted(folder.glob("audit-*.jsonl"))
    assert len(rotated) > 3
    assert (check().records, problems()) == (20, "")
    assert not problems(path=str(rotated[1]), partial=True)
    rotated[0].unlink()
    assert "records 1 to" in problems()
    assert not problems(partial=True)
    rotated[2].unlink()
    assert "missing" in problems(partial=True)


def test_a_crash_between_record_and_head_is_no_damage(folder):
    write(1, rotate_size=1000)
    early = (folder / "head").read_bytes()
    write(6, rotate_size=1000)
    (folder / "head").write_bytes(early)
    with open(folder / "audit.jsonl", "ab") as file:
        file.write(b'{"v":1,"seq":8,"ti')
    assert (check().records, problems()) == (7, "")
    write(1)
    assert (check().records, problems()) == (8, "")


def test_writers_killed_at_random_leave_a_log_that_verifies(folder):
    chance = random.Random(5)
    log = Log(policy(rotate_size=100_000))

    def write_for_ever():
        while True:
            log.append("decision", {"command": "x" * chance.choice([10, 20_000])})

    for _ in range(40):
        writers = [in_child(write_for_ever) for _ in range(2)]
        time.sleep(chance.random() / 50)
        for pid in writers:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    assert not problems()
    write(1)
    assert check().records > 1
    assert not problems()


def test_fifty_first_runs_at_once_share_one_key_and_one_chain():
    writers = [in_child(lambda: write(3, rotate_size=5000)) for _ in range(50)]
    assert [os.waitpid(pid, 0)[1] for pid in writers] == [0] * 50
    report = check()
    assert (report.records, len(report.signers), report.problems) == (150, 1, [])


def test_a_record_that_does_not_fit_on_the_disk_leaves_no_trace(folder, lines):
    before = (folder / "audit.jsonl").read_bytes()

    def write_past_the_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50,) * 2)
        with pytest.raises(CorralError, match="cannot write the audit log"):
            write(1)

    assert os.waitpid(in_child(write_past_the_limit), 0)[1] == 0
    assert (folder / "audit.jsonl").read_bytes() == before
    assert not problems()


def test_appending_reads_only_the_end(folder, lines):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    (folder / "audit.jsonl").write_bytes(lines[0] * 50_000 + lines[-1])
    before = bytes_read()
    write(1)
    assert bytes_read() - before < 20_000


def test_a_lost_key_is_replaced_and_its_records_still_verify(lines):
    os.unlink(keys.path_of("audit"))
    write(1)
    assert (len(check().signers), problems()) == (2, "")


def test_a_key_that_cannot_sign_is_an_error():
    with pytest.raises(CorralError, match="corral keygen ops-hsm"):
        write(1, signing_key="ops-hsm")
    keys.create("locked", "open sesame")
    with pytest.raises(CorralError, match="has a passphrase"):
        write(1, signing_key="locked")
    Path(keys.path_of("audit")).write_text("damaged")
    with pytest.raises(CorralError, match="not an Ed25519 private key"):
        write(1)


@pytest.mark.parametrize("form", ["raw", "hex", "base64"])
def test_an_external_command_can_sign(form, tmp_path):
    public = keys.create("hsm")
    shutil.move(f"{locations.state_dir()}/keys", tmp_path / "hsm")
    command = (sys.executable, "-c", SIGNER, str(tmp_path / "hsm/hsm"), form)
    write(1, signing_command=command, public_key=str(public))
    assert (check().signers, problems()) == ({public.fingerprint}, "")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (("sh", "-c", "echo token absent >&2; exit 3"), "exit code 3: token absent"),
        (("head", "-c", "64", "/dev/zero"), "does not fit audit.public_key"),
        (("/nowhere/signer",), "No such file"),
        (("sh", "/nowhere/shop/sign.sh"), "a sandboxed command can write"),
    ],
)
def test_with_the_signer_down_nothing_is_recorded(command, why):
    with pytest.raises(CorralError, match=why):
        write(1, signing_command=command, public_key=str(keys.create("hsm")))
    assert (check().records, problems()) == (0, "")


def test_any_text_makes_one_line_and_comes_back():
    log = Log(policy())

    @settings(max_examples=40)
    @given(st.binary(min_size=1, max_size=30))
    def round_trip(name):
        log.append("decision", {"cwd": os.fsdecode(name)})
        with reading.snapshot() as snapshot:
            assert os.fsencode(reading.parse(next(snapshot.lines_backward()))["cwd"]) == name

    round_trip()
    log.append("decision", {"command": ',"sig":"x"}\n{"v":1,"seq":9'})
    assert not problems()
