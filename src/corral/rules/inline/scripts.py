"""Find the calls that delete, overwrite or spawn in Node, Perl, Ruby, PHP and awk.

There is no grammar here. A call is a known name with what follows it, and an argument is known if it is
built from strings, from variables that are set once, and from a few functions on paths.
"""

import os
from collections.abc import Sequence

from corral.model.effects import UNKNOWN, Effect, known, shown
from corral.rules.call import Call
from corral.rules.inline import acts
from corral.rules.inline.acts import Acts, anything
from corral.rules.inline.tokens import Token, tokens

Tokens = list[Token]
# The words of an argument: several for a list.
Words = list[str]

# For each language and act, the functions. `a|b.f` is `f` of a or b only; an empty owner allows a bare `f`.
_CALLS = {
    "node": {
        "delete": "rmSync unlinkSync rmdirSync removeSync emptyDirSync emptyDir rimraf rimrafSync "
        "rm unlink rmdir fs|fse|fs-extra|promises|Deno.remove rimraf.sync",
        "shell": "execSync execaCommand execaCommandSync "
        "|child_process|node:child_process|cp|childProcess|shell|shelljs.exec",
        "spawn": "spawn spawnSync execFile execFileSync execa execaSync",
        "overwrite": "writeFile writeFileSync createWriteStream writeTextFile writeTextFileSync Bun.write",
        "truncate": "truncateSync fs|promises.truncate",
        "write": "appendFile appendFileSync",
        "read": "readFile readFileSync readTextFile readTextFileSync require",
        "open": "openSync",
        "move": "renameSync moveSync fs|promises.rename",
        "copy": "copyFile copyFileSync cpSync",
        "kill": "process|Deno.kill",
        "request": "|globalThis.fetch",
        "enter": "chdir",
        "code": "eval",
    },
    "perl": {
        "signal": "kill",
        "delete all": "unlink rmtree remove_tree",
        "remove empty": "rmdir",
        "command": "system exec readpipe",
        "open": "open",
        "truncate": "truncate",
        "move": "rename move",
        "copy": "copy",
        "enter": "chdir",
        "code": "eval",
    },
    "ruby": {
        "delete all": "rm_rf rm_r rm_f rmtree remove_dir remove_entry remove_entry_secure "
        "remove_file safe_unlink unlink "
        "|FileUtils.rm File|FileUtils|Pathname.delete FileUtils.remove",
        "remove empty": "rmdir Dir.delete",
        "command": "|Kernel|Process.system |Kernel|Process.exec |Kernel|Process|PTY.spawn popen "
        "popen2 popen3 capture2 capture2e capture3",
        "overwrite": "File|IO.write File|IO.binwrite",
        "truncate": "File.truncate",
        "read": "File|IO.read File|IO.readlines",
        "open": "|File.open File.new",
        "move": "File.rename FileUtils.mv FileUtils.move",
        "copy": "FileUtils.cp FileUtils.copy",
        "signal": "Process.kill",
        "enter": "chdir",
        "code": "eval",
    },
    "php": {
        "delete": "unlink",
        "remove empty": "rmdir",
        "shell": "|.system |.exec shell_exec passthru popen proc_open",
        "overwrite": "file_put_contents",
        "read": "file_get_contents",
        "open": "fopen",
        "move": "|.rename",
        "enter": "chdir",
        "code": "eval",
    },
    "awk": {"shell": "system"},
    "python": {
        "delete": "rmtree unlink os.remove",
        "shell": "os.system os.popen",
        "spawn": "subprocess.run subprocess.call Popen check_call",
    },
}
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_ENDS = frozenset(
    [";", "\n", "||", "&&", "or", "and", "if", "unless", "for", "foreach", "while", "do", "end", "rescue"]
)
_JOINERS = {"node": "+", "perl": ".", "ruby": "+", "php": ".", "awk": "", "python": "+"}
_SHELLS = ("sh", "bash", "dash", "zsh")
_MAX_ARGUMENT = 2000
# Empty statements around the code, so that a look at the neighbours of a token never falls off its ends.
_PADDING = 4


def effects(language: str, code: str, call: Call, argv: Sequence[str]) -> list[Effect]:
    done = Acts(call)
    _Reader(language, code, done, argv).read()
    return done.effects


def _is(token: Token, *texts: str) -> bool:
    return token.kind in ("mark", "name") and token.text in texts


class _Reader:
    def __init__(self, language: str, code: str, done: Acts, argv: Sequence[str]) -> None:
        self._language, self._acts, self._argv = language, done, argv
        padding = [Token("mark", ";")] * _PADDING
        self._tokens = [*padding, *tokens(language, acts.with_holes(code), done.budget), *padding]
        self._variables: dict[str, Words] = {}
        if language == "awk":
            self._variables = {name: [value] for name, _, value in (word.partition("=") for word in argv)}
        # The act of each name, by the owner that it needs. None stands for any.
        self._functions: dict[str, dict[str | None, str]] = {}
        for act, names in _CALLS[language].items():
            for owners, dot, name in (spelled.rpartition(".") for spelled in names.split()):
                for owner in owners.split("|") if dot else [None]:
                    self._functions.setdefault(name, {})[owner] = act

    def read(self) -> None:
        for at in range(len(self._tokens) - _PADDING):
            self._read_at(at)
        names = {token.text for token in self._tokens if token.kind == "name"}
        loops, pauses = names & {"while", "loop", "until"}, names & {"wait", "waitpid", "exit", "sleep"}
        if "fork" in names and loops and not pauses:
            self._acts.report("shell.fork-bomb")

    def _read_at(self, at: int) -> None:
        before, token, after, second = (self._tokens[at + step] for step in (-1, 0, 1, 2))
        is_name, is_node = token.kind == "name", self._language == "node"
        assigns = _is(after, "=") or (_is(after, "+", ".") and _is(second, "="))
        if token.kind == "command" or (is_node and token.kind == "string" and _is(before, "$")):  # Bun, zx
            self._acts.shell(self._filled(token.text))
        elif is_name and (assigns or (is_node and _is(after, "of"))):
            self._assign(token.text, at + 2)
        elif token.kind == "string" and _is(before, "[") and _is(after, "]"):  # fs["rmSync"](...)
            self._call(token.text, "", at + 2)
        elif is_node and _is(after, ":", "as") and token.text in self._functions:  # {rm: other}
            self._functions[second.text] = self._functions[token.text]
        elif is_name:
            self._call(token.text, self._owner(at), at + 1)
        if self._language == "awk" and _is(token, "print", "printf", "getline"):
            self._awk_statement(at)

    def _assign(self, name: str, start: int) -> None:
        expression = (self._arguments(start, parenthesised=False) or [[]])[0]
        self._variables[name] = [anything(name)] if name in self._variables else self._words(expression)
        if len(expression) == 4 and _is(expression[0], "require"):
            self._variables[name] = [expression[2].text]
        elif expression and expression[-1].text in self._functions and expression[-1].kind == "name":
            self._functions[name] = {None: next(iter(self._functions[expression[-1].text].values()))}

    def _owner(self, at: int) -> str:
        """What a name is a member of: a module, by its own name where that can be told."""
        if not _is(self._tokens[at - 1], ".", "::", "->") or (
            self._language in ("perl", "php") and _is(self._tokens[at - 1], ".")
        ):
            return ""
        owner = self._tokens[at - 2]
        if _is(owner, ")") and _is(self._tokens[at - 4], "("):  # require("fs").rm
            return self._tokens[at - 3].text or "?"
        return (self._variables.get(owner.text) or [owner.text])[0] or "?"

    def _call(self, name: str, owner: str, start: int) -> None:
        by_owner = self._functions.get(name, {})
        act = by_owner.get(owner) or by_owner.get(None)
        parenthesised = _is(self._tokens[start], "(")
        if not act or self._only_names(act, start):
            return
        if not parenthesised and self._language not in ("perl", "ruby"):
            # Passed on, as in `files.forEach(fs.unlinkSync)`.
            if act == "delete" and owner and _is(self._tokens[start], ")"):
                self._acts.delete(anything("..."))
            return
        given = self._arguments(start + parenthesised, parenthesised=parenthesised)
        # Options come as a table, or as `name: value`.
        plain = [
            each for each in given if not _is(each[0], "{") and not any(_is(t, ":", "=>") for t in each[1:2])
        ]
        settings = [token for each in given if each not in plain for token in each]
        if act == "overwrite":
            self._read_ahead(start, start + sum(len(each) + 1 for each in given))
        self._do(act, [self._words(each) for each in plain], settings)

    def _read_ahead(self, start: int, end: int) -> None:
        """Arguments come before their call: `write(f, read(f))` is an edit."""
        for at in range(start, min(end, start + _MAX_ARGUMENT, len(self._tokens) - _PADDING)):
            token = self._tokens[at]
            if token.kind == "name" and "read" in self._functions.get(token.text, {}).values():
                self._call(token.text, self._owner(at), at + 1)

    def _only_names(self, act: str, start: int) -> bool:
        """Whether the name before `start` is defined or imported, is a key, or is Perl's `eval {`."""
        earlier, before, _, after = self._tokens[start - 3 : start + 1]
        subscript = earlier.text[:1] == "$" and _is(before, "{") and _is(after, "}")
        declared = _is(before, "function", "def", "sub", "qw", "use")
        return declared or subscript or _is(after, "=>") or (act == "code" and _is(after, "{"))

    def _do(self, act: str, given: list[Words], settings: Tokens) -> None:
        done = self._acts
        words = [word for each in given for word in each]
        first, second = [*words, anything("..."), anything("...")][:2]
        texts = [token.text for token in settings]
        folder = self._words(settings[texts.index("cwd") + 2 :][:1])[0] if "cwd" in texts else None
        match act:
            case "delete" | "delete all":
                done.delete(*((words if act == "delete all" else given[0] if given else ()) or [first]))
            case "remove empty":
                done.like("rmdir", "--", first)
            case "shell" | "command" if act == "shell" or len(words) < 2:
                done.shell(first, folder)
            case "spawn" if "shell" in texts:
                done.shell(" ".join(words), folder)
            case "spawn" | "command":
                done.spawn(words or [first], folder)
            case "overwrite" if "flag" in texts or "mode" in texts or "FILE_APPEND" in "".join(words):
                done.opens(first, "w" if "w" in texts else "a")
            case "overwrite" | "truncate" | "write" | "read" | "enter":
                # A loop's variable has several values.
                for word in (given[0] if given else ()) or [first]:
                    getattr(done, act)(word)
            case "move" | "copy":
                done.like(*(("mv", "-T") if act == "move" else ("cp",)), "--", first, second)
            case "open" if self._language == "perl":
                self._perl_open(words[1:])
            case "open":
                done.opens(first, second)
            case "kill" | "signal":
                signal, *processes = map(shown, [second, first] if act == "kill" else words or [first])
                # Only a literal pid is judged: a computed one is most likely the code's own child.
                named = [each for each in processes if each.lstrip("-").isdecimal()]
                if named and signal != "0":
                    done.like("kill", "--", *named)
            case "request" if "method" in texts and not first.startswith(UNKNOWN):
                method = self._words(settings[texts.index("method") + 2 :][:1])[0]
                done.like("curl", "-X", method, "--url", first)
            case "code":
                done.descend()
                _Reader(self._language, first, done, self._argv).read()

    def _perl_open(self, words: Words) -> None:
        spelled = " ".join(words).strip()
        rest = spelled.lstrip("+<>|-").strip() if len(words) == 1 else " ".join(words[1:])
        if spelled.startswith(("|", "-|")) or spelled.endswith("|"):
            self._acts.shell(rest.removesuffix("|"))
        elif not rest.startswith("&") and "&" not in spelled[:3]:
            mode = (
                "a" if spelled.startswith((">>", "+<")) else "w" if spelled.startswith((">", "+>")) else "r"
            )
            self._acts.opens(rest, mode)

    def _awk_statement(self, at: int) -> None:
        """`print > file`, `print | command` and `command | getline`."""
        if _is(self._tokens[at], "getline"):
            start = at - 1
            while _is(self._tokens[at - 1], "|") and self._tokens[start - 1].kind != "mark":
                start -= 1
            if start < at - 1:
                self._acts.shell(self._words(self._tokens[start : at - 1])[0])
            return
        given = self._arguments(at + 1, parenthesised=False)
        depth = 0
        for place, token in enumerate(last := given[-1] if given else []):
            depth += _is(token, *_OPENERS) - _is(token, *_CLOSERS)
            if depth == 0 and _is(token, ">", ">>", "|"):
                target = self._words(last[place + 1 :])[0]
                if token.text != "|":
                    self._acts.opens(target, "w" if token.text == ">" else "a")
                elif os.path.basename(target) in _SHELLS:
                    printed = " ".join(self._words(each)[0] for each in (*given[:-1], last[:place]))
                    self._acts.shell(printed.replace("%s", anything("%s")))
                else:
                    self._acts.shell(target)
                return

    def _arguments(self, start: int, *, parenthesised: bool) -> list[Tokens]:
        given: list[Tokens] = [[]]
        depth = 0
        for at in range(start, len(self._tokens)):
            token = self._tokens[at]
            self._acts.budget.spend(2)
            depth += _is(token, *_OPENERS) - _is(token, *_CLOSERS)
            ends = not parenthesised and token.kind != "string" and token.text in _ENDS
            if depth < 0 or (depth == 0 and ends):
                break
            if depth == 0 and _is(token, ","):
                given.append([])
            elif not _is(token, "\n"):
                given[-1].append(token)
        return [each for each in given if each]

    def _words(self, expression: Tokens, depth: int = 0) -> Words:
        self._acts.budget.spend(3 * len(expression))
        if not expression or depth > 8 or len(expression) > _MAX_ARGUMENT:
            return [anything("...")]
        first, source = expression[0], "".join(token.text for token in expression)
        terms = _split(expression, _JOINERS[self._language])
        if len(terms) > 1:
            values = [self._words(term, depth + 1) for term in terms]
            text = "".join(value[0] if len(value) == 1 else anything("...") for value in values)
            return [text if len(text) < 100_000 else anything("...")]
        if len(expression) == 1 and first.kind in ("string", "words"):
            return (
                first.text.split()
                if first.kind == "words" and known(first.text)
                else [self._filled(first.text)]
            )
        if len(expression) == 1 and first.text in self._variables:
            return self._variables[first.text]
        if _is(first, "(", "[") and len(_split(expression, "")) == 1:
            return [word for each in _split(expression[1:-1], ",") for word in self._words(each, depth + 1)][
                :_MAX_ARGUMENT
            ]
        return self._computed(source, expression, depth) or [anything(source)]

    def _filled(self, text: str) -> str:
        """A string, with the known variables that are substituted into it."""
        pieces = text.split(UNKNOWN)
        values = [self._variables.get(name, []) for name in pieces[1::2]]
        pieces[1::2] = [value[0] if len(value) == 1 else anything("...") for value in values]
        self._acts.budget.spend(sum(map(len, pieces)) // 10)
        return "".join(pieces)

    def _computed(self, source: str, expression: Tokens, depth: int) -> Words | None:
        """The few functions and variables that paths are built with."""
        done = self._acts
        if source.endswith(("homedir()", "env.HOME", "$ENV{HOME}", "ENV[HOME]", "Dir.home")):
            return [done.home("~")]
        if source.endswith(("cwd()", "Dir.pwd", "tmpdir()", "Dir.tmpdir")):
            return ["/tmp" if "tmpdir" in source else "."]
        if source == "process.execPath":
            return ["node"]
        if source in ("@ARGV", "ARGV", "*ARGV"):
            return list(self._argv[1:])
        if source.startswith("<") and source.endswith(">") and "*" in source:
            return done.glob(source[1:-1])
        if any(name in source for name in ("mkdtemp", "tempdir(", "mktmpdir")):
            return [done.temporary()]
        *callee, last = _split(expression, "")
        name = callee[-1][0].text if callee else ""
        if name in ("join", "resolve", "glob", "Dir", "expand_path") and not _is(expression[0], "["):
            parts = [self._words(each, depth + 1) for each in _split(last[1:-1], ",") or [last]]
            path = os.path.join("", *(part[0] if len(part) == 1 else anything("...") for part in parts))
            return (
                done.glob(path)
                if name in ("glob", "Dir")
                else [done.home(path) if name == "expand_path" else path]
            )
        return None


def _split(expression: Tokens, separator: str) -> list[Tokens]:
    """Cut at a separator outside brackets. With none, cut between all tokens outside brackets."""
    parts: list[Tokens] = [[]]
    depth = 0
    for token in expression:
        if depth == 0 and (not separator or _is(token, separator)):
            parts.append([])
        if not (depth == 0 and separator and _is(token, separator)):
            parts[-1].append(token)
        depth += _is(token, *_OPENERS) - _is(token, *_CLOSERS)
    return [part for part in parts if part]
