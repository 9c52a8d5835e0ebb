"""Programs that delete files, or wipe or cut their content."""

from collections.abc import Iterator

from corral.evidence.replay import glob_rule, is_glob
from corral.evidence.survey import Walk
from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.files import acting, arguments


def rm(call: Call) -> Iterator[Effect]:
    for effect in acting(call, "files.rm", arguments(call, "--verbose").operands):
        call.world.deleted.update(target.path for target in effect.targets if target.path)
        yield effect


def unlink(call: Call) -> Iterator[Effect]:
    return acting(call, "files.unlink", arguments(call).operands)


def rmdir(call: Call) -> Iterator[Effect]:
    # It fails on a folder that holds anything, unless the command has emptied that by then.
    return acting(call, "files.rmdir", arguments(call, "--verbose").operands)


def rimraf(call: Call) -> Iterator[Effect]:
    """Node's removers, which expand globs themselves."""
    parsed = arguments(call, "--impl= --tmp= --max-retries= --retry-delay= --cwd= -d|--dry-run -h")
    if not parsed.has("--dry-run", "-h"):
        folder = parsed.value("--cwd")
        words = [f"{folder}/{word}" if folder else word for word in parsed.operands if word[:1] != "!"]
        yield from acting(call, "files.rimraf", [match for word in words for match in _globbed(call, word)])


def gio(call: Call) -> Iterator[Effect]:
    action, *words = arguments(call).operands or ("help",)
    return acting(call, "files.rimraf", words if action in ("remove", "trash") else [])


def _globbed(call: Call, word: str) -> list[str]:
    if "{" in word and "}" in word.partition("{")[2]:
        before, _, rest = word.partition("{")
        choices, _, after = rest.partition("}")
        if after.count("{") < 4:
            return [match for one in choices.split(",") for match in _globbed(call, before + one + after)]
    path = call.target(word).path
    if path is None or not is_glob(word) or not is_glob(path):
        return [word]
    if "**" not in path:
        return call.world.matching(glob_rule(path)) or [word]
    rule, walk = glob_rule(path), Walk(call.world)
    matches = [entry.path for entry in walk.files(rule.base) if rule.covers(entry.path)]
    return (matches or [word]) if walk.complete else [rule.base]


def shred(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-n|--iterations= -s|--size= --random-source= --remove=? --verbose")
    return acting(call, "files.shred", [word for word in parsed.operands if word != "-"], follow=True)


def dd(call: Call) -> Iterator[Effect]:
    if "--help" in call.args or "--version" in call.args:
        return
    outputs = [word[len("of=") :] for word in call.args if word.startswith("of=")]
    unknown = [word for word in call.args if not known(word.partition("=")[0])]
    yield from acting(call, "files.dd", outputs[-1:] + unknown, follow=True)


def truncate(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-s|--size= -r|--reference=")
    grows = (parsed.value("-s") or "").startswith(("+", ">", "%")) and not parsed.has("-r")
    return acting(call, "files.write" if grows else "files.truncate", parsed.operands, follow=True)


def fallocate(call: Call) -> Iterator[Effect]:
    spec = "-l|--length= -o|--offset= -p|--punch-hole -z|--zero-range -c|--collapse-range"
    parsed = arguments(call, spec)
    rule = "files.truncate" if parsed.has("-p", "-z", "-c") else "files.write"
    return acting(call, rule, parsed.operands, follow=True)
