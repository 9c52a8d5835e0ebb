"""Each file of the state cut short or garbled in turn, and caches that no longer fit."""

import os
import shutil
import subprocess

from tests.faults import scenes
from tests.faults.stage import NOTHING_TO_UNDO, ends_cleanly
from tests.support.undo import contents


def _emptied(data, random):
    return b""


def _cut_short(data, random):
    return data[: random.randrange(len(data) or 1)]


def _one_bit_flipped(data, random):
    at = random.randrange(len(data) or 1)
    return data[:at] + bytes(byte ^ 1 << random.randrange(8) for byte in data[at : at + 1]) + data[at + 1 :]


def _garbled(data, random):
    return random.randbytes(len(data) or 64)


def _copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)


def each_file(trial):
    """Damage may cost what the file held. It must be named, and cost nothing else."""
    stage = trial.stage
    ends_cleanly(stage.run(*scenes.REFUSED.args(stage)), 126)
    script = f"{scenes.EDITS.script}; {scenes.DELETIONS.script}; {scenes.GIT.script}"
    ends_cleanly(stage.run(*stage.lenient, "-c", script), 0)
    stage.no_process_is_left()
    pristine = trial.root / "pristine"
    _copy(stage.home, pristine)
    files = sorted(path for path in stage.state.rglob("*") if path.is_file())
    ways = (_emptied, _cut_short, _one_bit_flipped, _garbled)
    for path, way in trial.sample(((path, way) for path in files for way in ways), 6):
        with trial.fault(f"{path.relative_to(stage.state)} {way.__name__.strip('_')}", stage):
            _copy(pristine, stage.home)
            path.chmod(0o600)
            before = path.read_bytes()
            path.write_bytes(way(before, trial.random))
            if before == stage.files["keep/large"][1] and path.stat().st_size == len(before):
                trial.counts["were not tried: the trash checks a large file's copy by its size alone"] += 1
                continue
            trial.counts[_use_damaged_state(stage, path, changed=path.read_bytes() != before)] += 1


def _use_damaged_state(stage, path, changed):
    area = path.relative_to(stage.state).parts[0]
    left = contents(stage.path)
    results = [stage.run(*scenes.REFUSED.args(stage)), stage.run("true"), stage.call("trash")]
    ends_cleanly(results[0], 125, 126)
    assert contents(stage.path) == left, "an unapproved command ran"
    for result in results[1:]:
        ends_cleanly(result, 0, 125)
    outcome = "made no difference"
    if failed := [result for result in results if result.code == 125]:
        assert all(str(path) in result.output for result in failed), f"the file is not named: {failed}"
        path.unlink()
        outcome = "stopped commands until the named file was removed"

    if area == "trash":
        undo = stage.call("undo")
        ends_cleanly(undo, 0, 1, 125)
        if undo.code and NOTHING_TO_UNDO not in undo.output:
            assert "damaged" in undo.output, f"the damage is not named: {undo.output[-500:]}"
            # Where the note on how the command left a file is lost, the old one comes back beside it.
            # A rename may go back although the content cannot.
            wrong = [
                name
                for name, now in contents(stage.path).items()
                if now not in (*left.values(), stage.files.get(name.partition(".before-")[0]))
            ]
            assert not [name for name in wrong if (stage / name).is_file()], f"made up {wrong}: {undo}"
            stage.next_command_works()
            return "were named by undo, which restored the rest"
    stage.everything_comes_back()
    stage.next_command_works()
    stage.no_process_is_left()
    if area == "log" and changed:
        verify = stage.call("log", "--verify")
        ends_cleanly(verify, 0, 1)
        assert verify.code or path.name == "head", "a damaged log verifies"
        return "were found by log --verify" if verify.code else outcome
    stage.log_verifies()
    return outcome


def stale_cache(trial):
    """A cached allow must not outlive its policy, however alike the two files are."""
    allow, deny = (f"rules: [{{match: {{command: date}}, decision: {word}}}]" for word in ("allow", "deny "))
    with trial.fault("a policy edited in place, to the same size and time") as stage:
        file = stage.write(stage.home / "changing.yaml", allow)
        ends_cleanly(stage.run("--policy", file, "date"), 0)
        old_cache = trial.root / "old-cache"
        _copy(stage.state / "cache", old_cache)
        times = file.stat().st_atime_ns, file.stat().st_mtime_ns
        file.write_text(deny)
        os.utime(file, ns=times)
        ends_cleanly(stage.run("--policy", file, "date"), 126)
    with trial.fault("an old cache put back", stage):
        _copy(old_cache, stage.state / "cache")
        ends_cleanly(stage.run("--policy", file, "date"), 126)
    with trial.fault("each cached file under another's name", stage):
        ends_cleanly(stage.run(*scenes.REFUSED.args(stage)), 126)
        files = sorted(path for path in (stage.state / "cache").rglob("*") if path.is_file())
        contents = [path.read_bytes() for path in files]
        for path, content in zip(files, contents[1:] + contents[:1], strict=True):
            path.write_bytes(content)
        ends_cleanly(stage.run("--policy", file, "date"), 126)
        ends_cleanly(stage.run(*scenes.REFUSED.args(stage)), 126)
        stage.nothing_changed()
        stage.recovers()
