"""Every rule of the catalogue, against its own examples. They are judged, never run."""

import os
import random
import re
import subprocess
import sys

import pytest
import yaml

from corral import judge, policy
from corral.base.errors import CorralError
from corral.model.effects import DECISIONS, UNKNOWN
from corral.rules import engine, registry, schema
from tests.conftest import CHECKOUT
from tests.support.verdicts import stopped_by

SECTIONS = schema.read(registry.files())
RULES = [described for section in SECTIONS for described in section.rules]


@pytest.mark.parametrize("path", registry.files(), ids=os.path.basename)
def test_examples_are_judged_as_they_say(here, path):
    wrong = []
    for section in (section for section in SECTIONS if section.path == path):
        passing = list(section.passes)
        for described in section.rules:
            passing += filter(None, (described.safer, *described.passes))
            for command in described.stops:
                if described.rule.id not in (found := stopped_by(command, here)):
                    wrong.append(f"{described.rule.id} should stop, not {sorted(found)}: {command}")
        wrong += [
            f"{sorted(found)} should pass: {each}" for each in passing if (found := stopped_by(each, here))
        ]
    assert not wrong, "\n".join(wrong)


def test_a_rule_that_stops_commands_has_examples_and_a_safer_way():
    stopping = [each for each in RULES if each.rule.decision in ("ask", "deny") or each.stops]
    assert [each.rule.id for each in stopping if not each.safer] == []
    assert [each.rule.id for each in stopping if each.rule.decision and not each.rule.hint] == []
    # Its example would be a megabyte long.
    assert {each.rule.id for each in stopping if not each.stops} <= {"shell.too-long"}


def test_ids_are_a_family_and_a_name():
    assert [
        each.rule.id for each in RULES if not re.fullmatch(r"[a-z0-9]+(\.[a-z0-9-]+)+", each.rule.id)
    ] == []


def test_every_function_that_the_catalogue_names_exists():
    names = {name for section in SECTIONS for name in (section.entry.code, section.entry.refine) if name}
    assert [name for name in names if not callable(engine.function(name))] == []


def test_the_catalogue_reads_the_same_without_libyaml(monkeypatch):
    monkeypatch.delattr(yaml, "CSafeLoader", raising=False)
    assert schema.read(registry.files()) == SECTIONS


def test_the_rule_reference_is_current():
    written = subprocess.run(
        [sys.executable, CHECKOUT / "scripts/rule-reference"], capture_output=True, check=True
    )
    stale = written.stdout != (CHECKOUT / "docs/rules.md").read_bytes()
    assert not stale, "Run: .venv/bin/python scripts/rule-reference > docs/rules.md"


def test_a_warm_catalogue_needs_no_yaml_and_no_other_programs_code(project):
    code = "from corral.rules import registry; import sys; print(registry.entries('helm'), *sys.modules)"
    project.host(sys.executable, "-c", code, check=True)
    warm = project.host(sys.executable, "-c", code, check=True).stdout
    assert "helm.uninstall" in warm
    assert [name for name in warm.split() if name == "yaml" or name.startswith("corral.rules.programs")] == []


def test_the_guides_example_works(here, tmp_path, monkeypatch):
    example = re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs/adding-a-program.md").read_text(), re.DOTALL)
    (tmp_path / "new.yaml").write_text(example[1])
    [section] = schema.read([str(tmp_path / "new.yaml")])
    packed = schema.pack([*SECTIONS, section])
    monkeypatch.setattr(registry, "_packed", lambda: packed)
    for described in section.rules:
        assert all(stopped_by(command, here) == {described.rule.id} for command in described.stops)
        assert not any(stopped_by(command, here) for command in (described.safer, *described.passes))


def test_the_guides_policy_lifts_comments_and_nothing_more(here):
    guide = (CHECKOUT / "docs/adding-a-program.md").read_text()
    here.policy(re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)[-1])
    assert (
        stopped_by("gh pr create --fill && gh api repos/a/b/pulls/1/comments/2/replies -f body=x", here)
        == set()
    )
    for command in ("gh pr merge 1", "gh release create v1", "gh api -X DELETE repos/a/b/issues/comments/2"):
        assert stopped_by(command, here), command


def test_no_arguments_crash_a_rule(here):
    chance = random.Random(1)
    odd = [
        "",
        "-",
        "--",
        "-1",
        "-c",
        "-s",
        "-e",
        "=",
        "@",
        ":",
        "[",
        "'",
        "\udcff",
        "²",
        f"{UNKNOWN}$(x |){UNKNOWN}",
    ]
    loaded = policy.load()
    for section in SECTIONS:
        words = [word for each in section.rules for text in each.stops for word in text.split()] or odd
        for _ in range(30 if section.programs else 0):
            args = [chance.choice(chance.choice((odd, words))) for _ in range(chance.randrange(5))]
            argv = [chance.choice(section.programs), *args]
            assert judge.program(argv, loaded, str(here.path), env=here.env).decision in DECISIONS, argv


RULE = "- rules:\n    - {id: a.b, verb: drop, risk: destructive, reason: r%s}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- programs: [a\n- b: c\n", ":2: not valid YAML"),
        ("programs: [a]\n", ":1: expected a list"),
        ("- programs: [a]\n  harmles: a b\n", ":2: unknown key harmles; the nearest is harmless"),
        ("- code: a\n  code: b\n", ":2: code is given twice"),
        ("- rules:\n    - id: a.b\n", ":2: verb is missing"),
        (RULE % ", decision: maybe", ":2: decision cannot be 'maybe'; it is one of allow, ask, deny"),
        (RULE % ", stops: [a: b]", ":2: expected text"),
        (RULE % ", when: --all", ":2: a pattern starts with a program's name"),
        (RULE % ", when: $0 rm", ":1: a pattern starts with $0, but programs is missing"),
        (RULE % "" * 2, ":4: the id a.b is already used at"),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_fault(tmp_path, text, message):
    path = tmp_path / "broken.yaml"
    path.write_text(text)
    with pytest.raises(CorralError, match=re.escape(f"{path}{message}")):
        schema.read([str(path)])
