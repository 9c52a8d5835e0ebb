"""`cd`, `pushd` and `popd`, each of which may fail."""

from posixpath import join, normpath

from corral.model.effects import known
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv
from corral.shell.state import CD_FAILED, Flow, State
from corral.shell.unknown import unknown

_PATH_MAX = 4096


def change(argv: Argv, expander: Expander) -> Flow:
    state = expander.state
    name, *words = argv
    flags = ""
    while words and words[0].startswith("-") and words[0] != "-" and not flags.endswith("-"):
        flags += words.pop(0)[1:]
    if expander.context.output is not None and (name != "cd" or words == ["-"]):
        expander.context.output.add(None)
    if flags.strip("LPe-") or len(words) > 1 or (name != "cd" and "".join(words).startswith("+")):
        lost = state._replace(folders=(None,) * (name != "cd") or state.folders)
        return Flow([_moved(lost, None), lost], [state])
    if name == "cd":
        word = words[0] if words else expander.scalar("HOME")
        return _enter(expander.scalar("OLDPWD") if word == "-" else word, "P" in flags, state, expander)
    if name == "pushd" and words:
        return _enter(words[0], False, state._replace(folders=(state.cwd, *state.folders[:99])), expander)
    if not state.folders:
        return Flow([], [state])
    top, *rest = state.folders
    # An unknown entry may stand for any number of them.
    folders = (state.cwd, *rest) if name == "pushd" else tuple(rest) if top else state.folders
    return _enter(top, False, state._replace(folders=folders), expander)


def _enter(word: str | None, physically: bool, then: State, expander: Expander) -> Flow:
    state, machine = expander.state, expander.machine
    if (
        word is None
        or not known(word)
        or len(word) + len(state.cwd or "") > _PATH_MAX
        or (state.cwd is None and not word.startswith("/"))
    ):
        return Flow([_moved(then, None)], [state])
    if expander.scalar("CDPATH") not in (None, "", unknown("$CDPATH")) and not word.startswith(
        ("/", "./", "../")
    ):
        return Flow([_moved(then, None)], [state])
    then = then.with_option(CD_FAILED, False) if word.startswith("/") else then
    written = join(state.cwd or "/", word)
    machine.budget.spend(len(written) // 4)
    if physically or "physical" in state.options:
        path = machine.physical(written)
    else:
        path = "/" + normpath(written).lstrip("/")

    def sure(folder: str) -> bool:
        return machine.can_enter(folder, state.made.get(machine.physical(folder)))

    # bash also checks each folder that a `..` leaves.
    left = [
        written[:at] for at in range(len(written) - len(word), len(written)) if written.startswith("/..", at)
    ]
    if len(left) < 20 and sure(path) and all(sure(normpath(folder)) for folder in left if folder):
        return Flow([_moved(then, path)], [])
    # Where the path as written leads nowhere, bash tries it again the way the kernel reads it.
    paths = dict.fromkeys([path, machine.physical(written)] if ".." in word else [path])
    return Flow([_moved(then, each) for each in paths], [state.with_option(CD_FAILED)])


def _moved(state: State, path: str | None) -> State:
    variables = {name: value for name, value in state.variables.items() if name != "PWD"}
    return state._replace(cwd=path, variables=variables | {"OLDPWD": state.cwd or unknown("$OLDPWD")})
