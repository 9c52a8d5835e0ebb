"""A kill passes when it matches at least one process, and all its matches were started under corral."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from corral.base.text import count
from corral.evidence import processes
from corral.evidence.git import first_line
from corral.evidence.processes import Process
from corral.model.effects import UNKNOWN, Effect, Target, known, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.programs import feeds

# None where it cannot be told which processes are meant.
Matches = list[Process] | None

_OWN_JOBS = r"%.*|-?\0(\$\{?[!$]\}?|\$\{?BASHPID\}?|\$\(\s*jobs( +-[prs]+)*\s*\))\0"
_ONLY_INFORMS = ("-l", "-L", "--list", "--table", "--list-signals", "--help", "-V", "--version")
_PGREP = (
    "-f|--full -x|--exact -i|--ignore-case -v|--inverse -P|--parent= -u|--euid= -U|--uid= -g|--pgroup= "
    "-G|--group= -s|--session= -t|--terminal= -F|--pidfile= -d|--delimiter= -O|--older= -r|--runstates= "
    "-q|--queue= --signal="
)
_KILLALL = "-r|--regexp -I|--ignore-case -g|--process-group -s|--signal= -u|--user= -o= -y= -n|--ns= -Z="
# The kernel keeps this much of a process's name.
_NAME_LENGTH = 15
_MAX_SHOWN = 80


def effects(call: Call) -> Iterator[Effect]:
    signal, args = _without_signal(call)
    if signal == "0" or any(word in _ONLY_INFORMS for word in args[:1]) or "--help" in args:
        return
    if call.name == "killall5" or (call.name == "kill" and "-1" in args):
        yield call.effect("process.kill-all")
        return
    if call.name == "kill":
        args = [word for word in args if word != "--" and not re.fullmatch(_OWN_JOBS, word)]
    if not args or _harms_nobody(call.name, args):
        return
    matches = None if call.remote else _FINDERS.get(call.name, _by_name)(call, args)
    # Under the guard the program is starting now, so "no match" is final.
    if matches != [] or not call.world.live:
        yield _judged(call, args, matches)


def unless_own_server(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """A command may end the sessions of a tmux or screen server that was started under corral."""
    visible = [] if call.remote else processes.visible(call.world)
    servers = [process for process in visible if process.name.lower().startswith(call.name)]
    own = bool(servers) and all(process.under_corral for process in servers)
    yield _passing(effect, servers) if own and not parsed.has("-S") else effect


def unless_own_postgres(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """pg_ctl may stop the server of a project's data folder, unless a person started it."""
    word = (parsed.value("--pgdata") or call.env.get("PGDATA")) if call.name == "pg_ctl" else None
    folder = call.target(word, follow=True).path if word and "kill" not in parsed.operands else None
    world = call.world
    if folder and (world.scope.writable_root(folder) or world.in_scratch(folder)):
        pid = first_line(f"{folder}/postmaster.pid", world)
        servers = (_with_id(call, pid) or []) if pid else []
        just_started = not pid and any({"pg_ctl", "start"} <= set(each.argv) for each in call.succeeded)
        if just_started or (servers and all(process.under_corral for process in servers)):
            effect = _passing(effect, servers)
    yield effect


def _without_signal(call: Call) -> tuple[str, list[str]]:
    """The signal, if one is named, and the other arguments. To `kill`, only the first can be one."""
    args = list(call.args)
    named_by = ("--signal",) if call.name in ("pkill", "fuser") else ("--signal", "-s")
    for at, word in enumerate(args[:1] if call.name == "kill" else args):
        if word in named_by or (word == "-n" and call.name == "kill"):
            return "".join(args[at + 1 : at + 2]), args[:at] + args[at + 2 :]
        pattern = (
            r"-([a-zA-Z]{2,}\d?|\d+|\0.*)"
            if call.name == "kill"
            else r"-(\d+|[A-Z]{3,}\d?|kill|term|hup|int)"
        )
        if (found := re.fullmatch(pattern, word)) or (found := re.fullmatch(r"--signal=(.*)", word)):
            return found[1], args[:at] + args[at + 1 :]
    return "", args


def _harms_nobody(program: str, args: Sequence[str]) -> bool:
    if program == "fuser":
        return not options.parse(args, "-k|--kill -n|--namespace=").has("--kill")
    # Children of the command's own shell, or of one of its jobs.
    parents = options.parse(args, _PGREP).values("--parent") if program == "pkill" else []
    return bool(parents) and "-v" not in args and all(re.fullmatch(_OWN_JOBS, word) for word in parents)


def _judged(call: Call, args: Sequence[str], matches: Matches) -> Effect:
    if not matches:
        reason = "signals processes that cannot be told beforehand"
        if matches is not None:
            reason = "matches no process that was started under corral"
        named = [Target(shown(word)) for word in args if not word.startswith("-")]
        return call.effect("process.kill", named, reason=reason)
    strangers = [process for process in matches if not process.under_corral]
    if not strangers:
        return _passing(call.effect("process.kill"), matches)
    reason = f"signals {count(len(strangers), 'process', 'processes')} not started under corral"
    return call.effect("process.kill", _targets(strangers), reason=reason)


def _passing(effect: Effect, matches: Sequence[Process]) -> Effect:
    reason = f"signals {count(len(matches), 'process', 'processes')} started under corral"
    return effect._replace(decision="allow", reason=reason, hint="", targets=_targets(matches))


def _targets(matches: Sequence[Process]) -> tuple[Target, ...]:
    # Names only: the arguments of other people's processes may hold secrets.
    return tuple(Target(f"{process.pid} {process.name}") for process in matches[:_MAX_SHOWN])


def _all_of(found: Sequence[Matches]) -> Matches:
    if any(matches is None for matches in found):
        return None
    return list(dict.fromkeys(process for matches in found for process in matches or ()))


def _by_id(call: Call, words: Sequence[str]) -> Matches:
    return _all_of([_with_id(call, word) if known(word) else _printed_by(call, word) for word in words])


def _with_id(call: Call, word: str) -> Matches:
    # 0 and negative numbers are whole process groups.
    if not re.fullmatch(r"[1-9][0-9]{0,9}", word):
        return None
    found = [process for process in processes.visible(call.world) if process.pid == int(word)]
    # Ids are handed out in order, so a free one may be taken before the command gets there.
    return found if found or call.world.live else None


def _printed_by(call: Call, word: str) -> Matches:
    """The processes whose ids `$(pgrep ...)`, `$(cat app.pid)` or a similar command will print."""
    found = re.fullmatch(r"\0(?:\$\((.*)\)|`(.*)`)\0", word, re.DOTALL)
    source = re.sub(r"2>\s*/dev/null|\|\|\s*true\s*$", "", found[1] or found[2] or "") if found else ""
    if not source or re.search(r"[;&`\n\0]|\$[^\d]", source):
        return None
    try:
        (program, *args), *filters = (shlex.split(stage) for stage in source.replace("<", "cat ").split("|"))
    except ValueError:
        return None
    if program == "ps":
        return _by_ps(call, filters)
    if program not in _LISTERS or any(
        stage[:1] not in (["head"], ["tail"], ["sort"], ["uniq"]) for stage in filters
    ):
        return None
    return _LISTERS[program](call, args)


def _by_ps(call: Call, filters: list[list[str]]) -> Matches:
    """`ps | grep NAME | awk` may print any column, so it is trusted only where every process is corral's."""
    greps = [stage for stage in filters if stage[:1] == ["grep"] and "-v" not in stage]
    if not greps or any(each.pid == each.host_pid for each in processes.visible(call.world)):
        return None
    return _by_pattern(call, ["-f", "--", greps[0][-1]])


def _by_file(call: Call, files: Sequence[str]) -> Matches:
    text = " ".join(feeds.from_file(call, file) for file in files)
    return None if UNKNOWN in text else _by_id(call, text.split())


def _by_pattern(call: Call, args: Sequence[str]) -> Matches:
    """As pgrep matches. Options that only narrow the choice are ignored, which errs towards asking."""
    parsed = options.parse(args, _PGREP)
    if parsed.has("--inverse"):
        return None
    if parsed.has("--pidfile"):
        return _by_file(call, parsed.values("--pidfile"))
    expression = _compiled(parsed.operands[0], parsed.has("-i")) if len(parsed.operands) == 1 else None
    if expression is None:
        return None
    fits = expression.fullmatch if parsed.has("--exact") else expression.search
    visible = processes.visible(call.world)
    if parsed.has("--full"):
        return [process for process in visible if fits(process.cmdline or process.name)]
    return [process for process in visible if fits(process.name[:_NAME_LENGTH])]


def _compiled(pattern: str, any_case: bool) -> re.Pattern[str] | None:
    """None for what Python would read differently, or could take for ever to match."""
    if not known(pattern) or re.search(r"\[\[|\\[<>]|\(\?|\)[*+{]", pattern):
        return None
    if sum(map(pattern.count, "*+{")) > 2 or pattern.count("?") + pattern.count("(") > 8:
        return None
    try:
        return re.compile(pattern, re.IGNORECASE if any_case else 0)
    except re.error:
        return None


def _by_name(call: Call, args: Sequence[str]) -> Matches:
    parsed = options.parse(args, _KILLALL)
    if not parsed.operands or parsed.has("--regexp", "--process-group") or not all(map(known, args)):
        return None
    names = {word.rpartition("/")[2][:_NAME_LENGTH].lower() for word in parsed.operands}
    return [each for each in processes.visible(call.world) if each.name[:_NAME_LENGTH].lower() in names]


def _by_port(call: Call, args: Sequence[str]) -> Matches:
    """`fuser 80/tcp`, `lsof -ti :80`, `kill-port 80`. A file's users are not looked up."""
    # Every word must be a port, or an option that cannot widen the choice.
    words = [
        word for word in args if not re.fullmatch(r"-[tinPkvs]+|--kill|tcp|udp|(-s)?(?i:tcp:listen)", word)
    ]
    ports = [re.fullmatch(r"(?:-[tnP]*i)?(?i:tcp|udp)?:?(\d{1,5})(?:/tcp|/udp)?", word) for word in words]
    return _all_of([port and processes.on_port(int(port[1]), call.world) for port in ports] or [None])


_Finder = Callable[[Call, Sequence[str]], Matches]
_FINDERS: dict[str, _Finder] = {
    "kill": _by_id,
    "pkill": _by_pattern,
    "fuser": _by_port,
    "kill-port": _by_port,
}
_LISTERS: dict[str, _Finder] = {"pgrep": _by_pattern, "pidof": _by_name, "lsof": _by_port, "cat": _by_file}
