"""find is judged by the files that it would really hit."""

import os
import shlex

import pytest

from corral import policy
from corral.evidence import World, world
from corral.rules import find
from corral.rules.call import Call
from tests.support.losses import finding, misjudged, write_under_corral
from tests.support.verdicts import verdict


@pytest.mark.parametrize(
    "expression",
    [
        ". -name '*.py'",
        "src docs/ -type f",
        ". -maxdepth 1 ! -name '.*'",
        ". -mindepth 2 -maxdepth 2 -iname '*.MD'",
        ". -name .git -prune -o -type f -print",
        ". -path './.git' -prune -o ( -name '*.js' -o -name '*.o' ) -print",
        ". -not ( -path '*/.git/*' -or -type d ) -name '[a-n]*'",
        ". -name '*.md' -print , -name '*.txt' -print",
        ". -type l,d -empty",
        "-L . -path './view/*'",
        "-H view -type f",
        "view",
    ],
)
def test_it_finds_what_find_does(here, expression):
    os.symlink("docs", here / "view")
    argv = ("find", *shlex.split(expression))
    call = Call(argv, str(here.path), World(policy.load().scope, {}), {})
    assert sorted(find.printed(call)) == sorted(here.host(*argv, check=True).stdout.splitlines())


def test_actions(here):
    write_under_corral(here, "src/app.py.orig", "")
    table = r"""
        allow find . -name '*.orig' -delete
        allow find . \( -name '*.pyc' -o -name '*.pyo' \) -delete
        allow find . -type d -name node_modules -prune -exec rm -rf '{}' \;
        allow find . -name .DS_Store -delete
        allow find . -name '*.pyc' -print0 | xargs -0 rm -f
        allow find build -mtime +3 -delete
        allow find . -name '*.py' -exec sed -i s/a/b/ {} +
        allow find . -name '*.txt' -o -name '*.pyc' -delete
        allow find src -name '*.py' -exec cp {} /tmp \;
        ask   find . -name '*.txt' -delete -o -name '*.pyc'
        ask   find . -name '*.log' -delete
        ask   find src ! -name '*.pyc' -delete
        ask   find src -size +1M -delete
        ask   find src -newerXY -delete
        ask   find data -execdir rm {} \;
        ask   find data -type f -ok shred {} \;
        ask   find src -name 'app.py' -exec sh -c ': > "$1"' _ {} \;
        ask   find src -name '*.py' -exec cp /dev/null {} \;
        ask   find build -exec rm notes.txt \;
        ask   find . -name '*.db' | xargs rm
        ask   find . -maxdepth 0 -fprint notes.txt
        ask   find "$(cat where)" -name '*.pyc' -delete
        ask   find data -type f -exec mv {} /tmp/x \; ; rm /tmp/x
        ask   fd -e py -x rm
        deny  find . -delete
        deny  find . -name .git -prune -o -name HEAD -delete
        deny  find .. -maxdepth 1 -name .gitconfig -delete
    """
    assert misjudged(table, here) == []


def test_the_question_counts_the_matches(here):
    found = finding(r"find src tests -name '*.py' -exec rm {} \;", here)
    assert (found.target_count, [loss.name for loss in found.losses]) == (3, ["src/app.py"])


def test_a_tree_too_large_to_search_passes_only_by_name(here, monkeypatch):
    monkeypatch.setattr(world, "MAX_NAMES", 3)
    assert misjudged("allow find . -name '*.pyc' -delete\nask find . -name '*.js' -delete", here) == []


def test_a_deletion_stops_looking_at_its_first_file_outside_the_allowed_paths(here, monkeypatch):
    listed = []
    kinds = World.kinds
    monkeypatch.setattr(World, "kinds", lambda self, folder: listed.append(folder) or kinds(self, folder))
    assert verdict("find /usr -type f -exec rm {} +", here).decision == "deny"
    assert len(listed) < 10
