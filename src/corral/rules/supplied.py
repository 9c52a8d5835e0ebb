"""Scripts and programs that a command line supplies itself: piped in, written, downloaded or copied."""

import os
import re

from corral.base.locations import inside
from corral.model.effects import UNKNOWN, Effect, known, placeholder
from corral.rules import options
from corral.rules.call import Call
from corral.shell.context import origin
from corral.shell.machine import NO_INPUT
from corral.shell.unknown import NUL, sources, unmasked

DOWNLOADED = placeholder("$(curl)")
_DOWNLOADERS = ("curl", "wget", "wget2", "aria2c", "http", "https", "xh")
_REMOTE_COPIERS = ("scp", "sftp", "rsync", "aws", "gsutil", "gcloud", "rclone", "s3cmd", "azcopy")
# The programs for which `remember` has something to note.
FILLING = frozenset(
    (*_DOWNLOADERS, *_REMOTE_COPIERS, "cp", "ln", "mv", "install", "tee", "dd", "gunzip", "unxz")
)
_PLAIN_COPY = "-pafvrR"
_MAX_WORDS = 50
_STDIN = ("/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_DOWNLOADER = (
    r"(?:^|[\s(|;&/'\"])(?:curl|wget2?|fetch|aria2c|https?|xhs?|curlie|lwp-request|GET|nc|ncat|netcat|socat|"
    r"lynx|w3m|ftp|gh api|aws s3 cp|gsutil cat)(?=[\s)'\"])|/dev/tcp/"
)


def file_text(call: Call, word: str) -> str | None:
    """What a script file holds, if that is not on the disk but comes from the command line itself."""
    if word in _STDIN:
        return piped_text(call)
    # Not `call.target`: input to a remote command is still read on this machine.
    path = call.world.target(word, call.cwd, True).path
    text = call.memory.texts.get(word) if word.startswith("/dev/fd/") else _saved(call, path or "")
    if word.startswith(("/dev/fd/", "/proc/self/fd/")):
        return text if text is not None else placeholder(word)
    # A generated script is left to the guard, like one on the disk. A downloaded one is not.
    return None if text is None or (is_opaque(text) and not is_download(text)) else text


def piped_text(call: Call) -> str | None:
    """The program on stdin. None if there is none, or if it is a file like any other script."""
    text, file, producers = call.stdin
    if text is not None:
        return text.replace(NUL, "")
    if file is not None:
        if file.startswith("/dev/tcp/"):
            return placeholder(file)
        return file_text(call._replace(stdin=NO_INPUT), file)
    if len(producers) == 1 and producers[0][0] == "cat" and producers[0][1:]:
        texts = [file_text(call._replace(stdin=NO_INPUT), word) for word in producers[0][1:]]
        return "\n".join(filter(None, texts))
    return unmasked(origin(producers)) if producers else None


def is_opaque(text: str) -> bool:
    """Whether all of the text is unknown."""
    return not known(text) and not "".join(text.split(UNKNOWN)[::2]).strip()


def is_download(text: str) -> bool:
    return any(re.search(_DOWNLOADER, source) for source in sources(text))


def find_program(call: Call, name: str) -> str | None:
    """Where the shell finds a program."""
    if "/" in name:
        return call.target(name, follow=True).path
    memory = call.memory
    memory.budget.spend(200)
    for folder in call.env.get("PATH", os.defpath).split(":")[:100]:
        path = call.target(f"{folder or '.'}/{name}").path
        if path and (call.world.exists(path) or path in memory.programs or path in memory.texts):
            return path
    return None


def reads_download(call: Call) -> bool:
    """Whether the command, or one that pipes into it, is given a file that was downloaded."""
    words = [*call.args, call.stdin.file or "", *(word for argv in call.stdin.producers for word in argv[1:])]
    paths = (call.target(word.removeprefix("if="), follow=True).path for word in words[:_MAX_WORDS])
    return bool(call.memory.texts) and any(is_download(_saved(call, path) or "") for path in paths if path)


def _saved(call: Call, path: str) -> str | None:
    """The text that the command line puts at `path`. A new file in a downloaded folder is downloaded too."""
    texts, folder = call.memory.texts, path
    while folder and folder not in texts and not call.world.exists(folder):
        folder = folder.rpartition("/")[0]
    text = texts.get(folder)
    return text if folder == path or is_download(text or "") else None


def remember(call: Call, effects: list[Effect]) -> None:
    """Note the files that a command fills with something that may be run."""
    memory = call.memory
    written = (effect for effect in effects if effect.verb != "read")
    paths = [target.path for effect in written for target in effect.targets if target.path]
    operands = [word for word in call.args if not word.startswith("-")]
    is_plain = not "".join(set(call.args) - set(operands)).strip(_PLAIN_COPY)
    if call.name == "cp" and call.certain and len(paths) == 1 and len(operands) == 2 and is_plain:
        source = call.target(operands[0], follow=True).path
        if source and call.world.exists(source):
            memory.backups[paths[0]] = source
    if call.name == "tee":
        text = DOWNLOADED if reads_download(call) else piped_text(call)
        for path in paths if text is not None else ():
            memory.save(path, text or "", appends=len(operands) < len(call.args), certain=False)
    elif _fetches(call, operands) or reads_download(call):
        for path in [*paths, *_landing(call, operands)]:
            memory.save(path, DOWNLOADED, appends=False, certain=False)
    elif len(operands) == 2 and paths and (source := call.target(operands[0], follow=True).path):
        memory.budget.spend(len(memory.texts))
        for path in [path for path in memory.texts if inside(path, source)]:
            memory.save(paths[-1] + path[len(source) :], memory.texts[path], appends=False, certain=False)
        if source in memory.programs or "bin/" in source:
            memory.programs[paths[-1]] = memory.programs.get(source, os.path.basename(source))


def _fetches(call: Call, operands: list[str]) -> bool:
    from_elsewhere = any(":" in word.partition("/")[0] for word in operands[:-1])
    return call.name in _DOWNLOADERS or (call.name in _REMOTE_COPIERS and from_elsewhere)


def _landing(call: Call, operands: list[str]) -> list[str]:
    """Where a download may be saved that no effect names: `wget URL`, `aws s3 cp s3://b/a.sh .`."""
    names = [word.partition("?")[0].rpartition("/")[2] for word in operands if "://" in word]
    if call.name in _REMOTE_COPIERS:
        names = [operands[-1], *(f"{operands[-1]}/{name}" for name in names)]
    elif call.name not in _DOWNLOADERS or call.name == "curl":
        return []
    else:
        parsed = options.parse(
            call.args, "-o|-O|--out|--output|--output-document= -P|--directory-prefix|--dir="
        )
        names = [os.path.join(parsed.value("-P") or ".", name) for name in parsed.values("-o") or names]
    paths = (call.target(name, follow=True).path for name in names)
    return [path for path in paths if path and not call.world.is_folder(path)]
