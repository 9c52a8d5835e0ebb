"""Package managers and version managers, where they run a command: `uv run`, `npx`, `bundle exec`."""

import re
from collections.abc import Iterator

from corral import rules
from corral.base.text import quote
from corral.model.effects import Effect, known
from corral.rules import options, registry
from corral.rules.call import Call
from corral.rules.options import Spec
from corral.rules.wrappers import arguments, described, inside, running, running_operands, with_assignments

# The subcommands that run what follows them. `_` stands for an operand that comes first.
_SUBCOMMANDS = {
    "uv": ["run", "tool run"],
    "npm": ["exec", "x"],
    "pnpm": ["exec", "dlx"],
    "yarn": ["exec", "dlx", "workspace _ exec"],
    "bun": ["x", "exec"],
    "bundle": ["exec"],
    "bundler": ["exec"],
    "composer": ["exec"],
    "direnv": ["exec _"],
    "rustup": ["run _"],
    "nvm": ["exec _"],
    "rvm": ["_ do"],
    "perf": ["stat", "record", "trace"],
    "dotenv": ["run", ""],
    **{name: [""] for name in ("npx", "pnpx", "bunx", "uvx")},
}
_USUAL = ["run", "exec"]
# Subcommands and usual script names of yarn, pnpm and bun that are also programs in the catalogue.
_OWN = ("install", "unlink", "rm", "patch", "env", "exec", "ln", "del", "migrate", "watch", "script", "time")
# Packages whose program is not named by the rule in `_binary`.
_PACKAGE_BINARIES = {
    "@aws-amplify/cli": "amplify",
    "@bitwarden/cli": "bw",
    "@salesforce/cli": "sf",
    "aws-cdk": "cdk",
    "aws-sam-cli": "sam",
    "awscli": "aws",
    "awsebcli": "eb",
    "azure-cli": "az",
    "huggingface-hub": "hf",
    "huggingface_hub": "hf",
    "snowflake-cli": "snow",
}


def runner(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed is None:
        return
    spec = Spec(described(call).options, abbreviate=False, permute=False)
    for subcommand in _SUBCOMMANDS.get(call.name, _USUAL):
        words = subcommand.split()
        given = parsed.operands[: len(words)]
        if len(given) == len(words) and all(
            word in ("_", real) for word, real in zip(words, given, strict=True)
        ):
            rest = options.parse(parsed.operands[len(words) :], spec) if words else parsed
            if not rest.has("--help", "--version"):
                yield from _run(call, rest._replace(flags=parsed.flags + rest.flags if words else rest.flags))
            return
    # These run any installed program that is not one of their own subcommands.
    words = list(parsed.operands[parsed.operands[:1] == ("run",) :])
    if call.name in ("yarn", "pnpm", "bun") and words and words[0] not in _OWN and registry.entries(words[0]):
        yield from running(inside(call, parsed.value("--chdir")), words)


def _run(call: Call, parsed: options.Parsed) -> Iterator[Effect]:
    call = inside(call, parsed.value("--chdir"))
    for text in parsed.values("--call"):
        yield from rules.of_text(text, call)
    if not parsed.operands:
        return
    first, *rest = parsed.operands
    if parsed.has("--shell-mode") or (" " in first and known(first) and not rest):
        yield from rules.of_text(" ".join([first, *map(quote, rest)]), call)
    elif parsed.has("--module"):
        yield from running(call, ["python", "-m", first, *rest])
    elif first == "-" or first.endswith(".py"):
        yield from running(call, ["python", first, *rest])
    else:
        if call.name == "npm" and "--" in rest:
            rest.remove("--")
        yield from running_operands(call, parsed._replace(operands=(_binary(first), *rest)))


def _binary(package: str) -> str:
    """The program of a package: `prisma@5`, `twine==6`, `netlify-cli`, `@railway/cli`, `@google/clasp`."""
    if not known(package) or package.startswith((".", "/")):
        return package
    name = re.split(r"(?<=.)@|[=<>~\[]", package.removeprefix("npm:"))[0]
    scope, _, last = name.removeprefix("@").rpartition("/")
    names = (scope, f"{scope}-cli") if last == "cli" else (last, re.sub("-(cli|tools)$", "", last))
    return _PACKAGE_BINARIES.get(name) or next(filter(registry.entries, names), name or package)


def java(call: Call) -> Iterator[Effect]:
    """`java -jar tool-1.2.jar` is judged as the program `tool`."""
    if "-jar" in call.args[:-1]:
        jar, *args = call.args[call.args.index("-jar") + 1 :]
        name = re.sub(r"(-[0-9][\w.-]*)?\.jar$", "", jar.rpartition("/")[2])
        yield from running(call, [name if registry.entries(name) else name.removesuffix("-cli"), *args])


def cross_env(call: Call) -> Iterator[Effect]:
    call, words = with_assignments(call, call.args)
    yield from rules.of_text(" ".join(words), call) if call.name.endswith("shell") else running(call, words)


def nix(call: Call) -> Iterator[Effect]:
    at = next((at for at, word in enumerate(call.argv) if word in ("-c", "--command")), len(call.argv))
    yield from running(call, call.argv[at + 1 :])
