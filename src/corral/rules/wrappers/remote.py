"""Programs that run a command somewhere else: `ssh`, `docker exec|run`, `kubectl exec`."""

import re
from collections.abc import Iterator, Sequence

from corral import rules
from corral.model.effects import Effect, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec
from corral.rules.wrappers import arguments, container, running
from corral.shell.machine import NO_INPUT, Input

_SSH = Spec(" ".join(f"-{letter}=" for letter in "BbcDEeFIiJLlmOoPpQRSWw"), permute=False)
_DOCKER = Spec(
    "-H|--host= -c|--context= --config= -l|--log-level= --tlscacert= --tlscert= --tlskey= --url= "
    "--connection= --root= --runroot= --runtime= --cgroup-manager= --events-backend= --storage-driver= "
    "-n|--namespace= -f|--file= -p|--project-name= --project-directory= --profile= --env-file= "
    "--progress= --ansi=",
    abbreviate=False,
    permute=False,
)
# Nearly every option of `docker run` takes a value, so it is the others that are listed.
_SWITCHES = frozenset(
    """
    --detach --interactive --tty --rm --privileged --init --read-only --publish-all --no-healthcheck
    --quiet --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --no-deps
    --service-ports --build --use-aliases --no-TTY --no-tty --remove-orphans --quiet-pull --latest
    --replace --rmi --no-hosts --env-host --http-proxy --tls-verify --read-only-tmpfs --rootfs
    --unsetenv-all --help --dry-run
""".split()
)
_SHORT = "-v|--volume= -w|--workdir= -e|--env= -u= -p= -l= -m= -h= -a= -c="
_KUBECTL = (
    "-n|--namespace= -c|--container= --context= --kubeconfig= --cluster= --user= -s|--server= --token= --as= "
    "--as-group= --request-timeout= --pod-running-timeout= -f|--filename= -v= --image= --target= --profile="
)


def elsewhere(call: Call, place: str, cwd: str | None = None) -> Call:
    """The call as it arrives there. The files that feed its stdin are still this machine's."""

    def absolute(word: str) -> str:
        return word if word.startswith("-") else call.target(word).path or word

    text, file, producers = call.stdin
    producers = tuple(("cat", *map(absolute, argv[1:])) if argv[0] == "cat" else argv for argv in producers)
    stdin = Input(text, file and absolute(file), producers)
    return call._replace(remote=shown(place), cwd=cwd, env={}, stdin=stdin)


def ssh(call: Call) -> Iterator[Effect]:
    before = options.parse(call.args, _SSH)
    if not before.operands or before.has("-G", "-V", "-Q", "-O"):
        return
    # Options may follow the host too.
    after = options.parse(before.operands[1:], _SSH)
    there = elsewhere(call, f"ssh {before.operands[0]}")
    for setting in before.values("-o") + after.values("-o"):
        if found := re.match(r"(?is)\s*(proxy|local|remote|knownhosts)command[\s=]+(.*)", setting):
            where = there if found[1].lower() == "remote" else call._replace(stdin=NO_INPUT)
            yield from rules.of_text(found[2], where)
    if after.operands:
        yield from rules.of_text(" ".join(after.operands), there)
    elif not any(parsed.has("-N", "-n", "-W") for parsed in (before, after)):
        yield from running(there, ["sh"])


def fleet(call: Call) -> Iterator[Effect]:
    """`pssh -h HOSTS WORD...`: ssh to many hosts at once."""
    if parsed := arguments(call):
        yield from rules.of_text(" ".join(parsed.operands), elsewhere(call, "ssh to each host"))


def hosted(call: Call) -> Iterator[Effect]:
    """`gcloud compute ssh --command`, `fly ssh console -C`, `vagrant ssh -c`, and `heroku run`."""
    spec = Spec("--command|-C|-c= -a|--app= -r|--remote= --zone= --project=", abbreviate=False)
    parsed = options.parse(call.args, spec)
    there = elsewhere(call, f"{call.name} host")
    if call.name == "heroku":
        if parsed.operands[:1] in (("run",), ("run:detached",)):
            words = options.parse(
                call.args[1:], Spec("-a|--app= -r|--remote= -s= -e=", permute=False)
            ).operands
            yield from rules.of_text(" ".join(words), there)
    elif {"ssh", "execute-command"} & set(parsed.operands[:3]):
        for text in parsed.values("--command"):
            yield from rules.of_text(text, there)
        if parsed.dashes is not None:
            words = options.parse(parsed.operands[parsed.dashes :], _SSH).operands
            yield from rules.of_text(" ".join(words), there)


def guest(call: Call) -> Iterator[Effect]:
    """`lxc exec NAME -- COMMAND...`"""
    if call.args[:1] == ("exec",) and call.args[2:]:
        words = call.args[call.args.index("--") + 1 :] if "--" in call.args else call.args[2:]
        yield from running(elsewhere(call, f"container {call.args[1]}"), words)


def kubectl(call: Call) -> Iterator[Effect]:
    parsed = options.parse(call.args, Spec(_KUBECTL, abbreviate=False))
    verbs = {"exec", "rsh", "run", "debug"} & set(parsed.operands[: 2 + len(parsed.doubtful)])
    if not verbs or parsed.has("--dry-run") or (parsed.has("--help", "-h") and parsed.dashes is not None):
        return
    rest = call.args[call.args.index(verbs.pop()) + 1 :]
    name, *words = options.parse(rest, Spec(_KUBECTL, abbreviate=False, permute=False)).operands or [""]
    if parsed.dashes is not None:
        words = list(parsed.operands[parsed.dashes :])
    yield from running(elsewhere(call, f"pod {name}"), words)


def docker(call: Call) -> Iterator[Effect]:
    words = options.parse(call.args, _DOCKER).operands
    composed = call.name.endswith("compose") or words[:1] == ("compose",)
    if words[:1] in (("compose",), ("container",)):
        words = options.parse(words[1:], _DOCKER).operands
    if words[:1] == ("unshare",):
        yield from running(call, options.parse(words[1:], Spec(permute=False)).operands)
    if words[:1] not in (("exec",), ("run",), ("create",)):
        return
    parsed = _container_options(words[1:])
    if not parsed.operands or parsed.has("--help", "--dry-run"):
        return
    name, *argv = parsed.operands
    argv = [*filter(None, parsed.values("--entrypoint")[-1:]), *argv[argv[:1] == ["--"] :]]
    inner = elsewhere(call, f"container {name}", parsed.value("--workdir"))
    inner = inner._replace(env=dict(pair.split("=", 1) for pair in parsed.values("--env") if "=" in pair))
    if (
        words[0] == "exec"
        or composed
        or call.remote
        or parsed.has("--volumes-from", "--privileged", "--device", "--pid")
    ):
        yield from running(inner, argv)
    else:
        yield from container.effects(call, inner, argv, parsed)


def _container_options(words: Sequence[str]) -> Parsed:
    long = {word.partition("=")[0] for word in words if re.match(r"--[\w-]+(=|$)", word)} - _SWITCHES
    valued = " ".join(f"{name}=" for name in sorted(long))
    return options.parse(words, Spec(f"{valued} {_SHORT}", abbreviate=False, permute=False))
