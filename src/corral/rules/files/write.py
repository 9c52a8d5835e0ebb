"""Programs that create, edit or write out files that their arguments name."""

from collections.abc import Iterator

from corral.git import commandline
from corral.model.effects import UNKNOWN, Effect
from corral.rules import engine
from corral.rules.call import Call
from corral.rules.files import acting, arguments, creation, is_folder, output, under
from corral.rules.options import Parsed, Spec


def mkdir(call: Call) -> Iterator[Effect]:
    for word in arguments(call, "-m|--mode= --verbose").operands:
        if word and not is_folder(call, word):
            yield creation(call, word, folder=True)


def touch(call: Call) -> Iterator[Effect]:
    parsed = arguments(
        call, "-m|--mode=" if call.name == "mkfifo" else "-d|--date= -r|--reference= -t= --time="
    )
    return acting(call, "files.write", parsed.operands, follow=True)


def tee(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-a|--append --output-error=?")
    return acting(call, "files.write" if parsed.has("-a") else "files.tee", parsed.operands, follow=True)


def sed(call: Call) -> Iterator[Effect]:
    spec = (
        "-i|--in-place=? -e|--expression= -f|--file= -n|--quiet|--silent -l|--line-length= --follow-symlinks"
    )
    parsed = arguments(call, spec)
    if not parsed.has("-i"):
        return
    scripts, files = parsed.values("-e"), list(parsed.operands)
    if files[:1] == [""] and (len(files) > 2 or scripts):
        del files[0]  # BSD's `-i ''`
    if not parsed.has("-e", "-f"):
        scripts, files = files[:1], files[1:]
    empties = not parsed.value("-i") and not parsed.has("-f") and _prints_nothing(scripts, parsed.has("-n"))
    rule = "files.sed-empty" if empties else "files.write"
    yield from acting(call, rule, files, follow=parsed.has("--follow-symlinks"))
    if (suffix := parsed.value("-i")) and "*" not in suffix:
        yield from acting(call, "files.write", [name + suffix for name in files])


def _prints_nothing(scripts: list[str], quiet: bool) -> bool:
    script = "".join(";".join(scripts).split()).strip(";")
    if quiet and not any(command in script for command in ("p", "P", UNKNOWN)):
        return True
    return script in ("d", "1,$d", "/^/d", "/.*/d", "Q", "1Q", "z", "s/.*//", "s/.*//g", "s/^.*$//")


# Program: its options that take a value, and the flag without which it edits nothing.
_EDITORS = {
    "ed": ("-p|--prompt=", ""),
    **dict.fromkeys(("ex", "vi", "vim", "nvim"), ("-c= --cmd= -S= -u= -i= -R", "-c")),
    "dos2unix": ("-c|--convmode=", ""),
    "unix2dos": ("-c|--convmode=", ""),
    "clang-format": ("--style= --assume-filename=", "-i"),
    "gofmt": ("-r=", "-w"),
    "yq": ("-I|--indent= -o|--output-format= -p|--input-format= -i|--inplace|--in-place", "-i"),
    "sd": ("-f|--flags= -n|--max-replacements=", ""),
}
_LEADING_EXPRESSIONS = {"yq": 1, "sd": 2}
_EVERY_LINE_GOES = {"%d", "%d_", "%delete", "1,$d", "g/^/d", "norm ggdG", "normal ggdG", "normal! ggdG"}


def editor(call: Call) -> Iterator[Effect]:
    spec, flag = _EDITORS[call.name]
    parsed = arguments(call, spec)
    words = parsed.operands[_LEADING_EXPRESSIONS.get(call.name, 0) :]
    commands = parsed.values("-c") + [word[1:] for word in words if word[:1] == "+"]
    if not flag or parsed.has(flag) or commands:
        steps = {step.strip(": ") for command in commands for step in command.split("|")}
        rule = "files.truncate" if steps & _EVERY_LINE_GOES else "files.write"
        yield from acting(call, rule, [word for word in words if word[:1] not in "+-"], follow=True)


def patch(call: Call) -> Iterator[Effect]:
    spec = "-p|--strip= -i|--input= -o|--output= -d|--directory= -r|--reject-file= -F|--fuzz= -z|--suffix="
    parsed = arguments(call, f"{spec} -B|--prefix= -D|--ifdef= -V|--version-control= --dry-run -R|--reverse")
    if parsed.has("--dry-run"):
        return
    folder = parsed.value("-d")
    if parsed.has("-R") and reads_from_git(call, "diff"):
        yield from like_git(call, "apply", "-R")
    elif result := parsed.value("-o"):
        yield from output(call, [under(folder, result)])
    else:
        names = parsed.operands[:1] or patched_files(call.stdin.text or "", parsed.value("-p") or "")
        yield from acting(call, "files.write", [under(folder, name) for name in names], follow=True)


def reads_from_git(call: Call, subcommand: str) -> bool:
    argv = call.stdin.producers[0] if call.stdin.producers else ("",)
    return argv[0].rpartition("/")[2] == "git" and commandline.parse(argv).subcommand.startswith(subcommand)


def like_git(call: Call, *args: str) -> Iterator[Effect]:
    """The effects of `git ARGS`, for a pipeline that discards the same edits."""
    return (effect._replace(argv=call.argv) for effect in engine.effects(call._replace(argv=("git", *args))))


def patched_files(diff: str, strip: str) -> list[str]:
    """The files that a unified diff changes, without their first `strip` folders."""
    if not strip.isdecimal():
        return []
    names = (line[4:].partition("\t")[0] for line in diff.split("\n") if line.startswith("+++ "))
    return [name.split("/", int(strip))[-1] for name in names if name != "/dev/null"]


# Program: its options, where `-o` is the one that names the file to replace.
_WITH_OUTPUT = {
    "sort": Spec("-o|--output= -k|--key= -t|--field-separator= -S|--buffer-size= -T|--temporary-directory="),
    "shuf": Spec("-o|--output= -n|--head-count= -i|--input-range="),
    "iconv": Spec("-o|--output= -f|--from-code= -t|--to-code="),
    "pandoc": Spec("-o|--output= -f|--from= -t|--to= -V|--variable= -M|--metadata="),
    "gpg": Spec("-o|--output= -r|--recipient= -u|--local-user="),
    "openssl": Spec("-out|-keyout|-o=", abbreviate=False, bundle=False),
}


def with_output(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, _WITH_OUTPUT[call.name])
    outputs = parsed.values("-o")
    # `sort -o f f` is an edit.
    yield from acting(call, "files.write", [word for word in outputs if word in parsed.operands], follow=True)
    yield from output(call, [word for word in outputs if word not in parsed.operands])


def second_is_output(call: Call) -> Iterator[Effect]:
    """uniq and xxd."""
    spec = "-f|--skip-fields= -s|--skip-chars= -w|--check-chars="
    parsed = arguments(call, spec if call.name == "uniq" else Spec("-c= -g= -l= -n= -o= -s=", bundle=False))
    return output(call, list(parsed.operands[1:2]))


_SOURCE_ENDINGS = (".c", ".cc", ".cpp", ".h", ".go", ".rs")


def compiler(call: Call) -> Iterator[Effect]:
    """A binary can be rebuilt, so only an output named like a source file counts as an overwrite."""
    if not call.world.live and (call.name != "go" or call.args[:1] == ("build",)):
        for flag, word in zip(call.args, call.args[1:], strict=False):
            if flag == "-o":
                slip = word.endswith(_SOURCE_ENDINGS) and "-E" not in call.args
                yield from acting(call, "files.output" if slip else "files.write", [word], follow=True)


def environment(call: Call) -> Iterator[Effect]:
    """venv and virtualenv."""
    parsed = arguments(call, "--clear --prompt= -p|--python=")
    for word in parsed.operands:
        if not is_folder(call, word):
            yield creation(call, word, folder=True)
        elif parsed.has("--clear"):
            yield from acting(call, "files.delete", [word], follow=True)


def scaffold(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """A generator makes the folder that its first operand names."""
    for target in effect.targets[:1]:
        # A name with an unknown part reads differently as a target.
        if target.text in parsed.operands and not call.world.exists(call.target(target.text).path or "/"):
            yield creation(call, target.text, folder=True)


def ssh_keygen(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-f= -t= -b= -C= -N= -P= -F= -R= -E= -m= -a= -Y= -s= -I= -n= -O=")
    if not parsed.has("-l", "-y", "-e", "-i", "-B", "-L", "-F", "-Q", "-Y", "-s"):
        yield from acting(
            call, "files.write" if parsed.has("-p", "-c", "-R") else "files.output", parsed.values("-f")
        )
