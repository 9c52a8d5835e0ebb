"""No arguments, however senseless, crash the rules on files and git."""

import random

import pytest

from corral import judge, policy
from corral.model.effects import DECISIONS, UNKNOWN
from corral.rules import registry, schema
from corral.rules.git.subcommands import READERS

SECTIONS = schema.read([f"{registry.FOLDER}/{name}.yaml" for name in ("files", "find")])
PROGRAMS = [(name,) for section in SECTIONS for name in section.programs]
WORDS = [
    *"""
    - -- . .. / // src src/ notes.txt build/* * [ {} {a,b} + ; ( ) ! , : = a:b of= =x /tmp /dev/null
    HEAD @ feature -f -r -R -d -D -i -n -o -O -t -T -s -c -C -x -p -m -M -B -u -e --hard --force
    --delete --stdin --parents --strip-components=x -name -exec -delete -maxdepth -prune add remove drop
    set foreach run xf rm ²
    """.split(),
    *("", "\n", "\udcff", "a" * 5000, f"{UNKNOWN}$a/b=c,d{UNKNOWN}", f"src/{UNKNOWN}$x{UNKNOWN}.py"),
]


@pytest.mark.parametrize("starts", [PROGRAMS, [("git", name) for name in READERS]], ids=["files", "git"])
def test_every_command_gets_a_verdict(here, starts):
    chance, loaded = random.Random(0), policy.load()
    for start in starts * 6:
        argv = (*start, *chance.choices(WORDS, k=chance.randrange(6)))
        # A search of the whole machine would only be slow.
        argv = tuple(word for word in argv if word.strip("/") or not word or argv[0] in ("rm", "git"))
        verdict = judge.program(argv, loaded, str(here.path), env=here.env, sandboxed=chance.random() < 0.8)
        assert verdict.decision in DECISIONS, argv
