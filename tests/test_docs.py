"""The docs point at things that exist."""

import re
import subprocess
import sys

import pytest

from corral.model.effects import VERBS
from tests.conftest import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_threat_model_names_real_tests():
    named = re.findall(r"`([\w/]+\.py)(?:::(\w+))?`", (CHECKOUT / "docs/threat-model.md").read_text())
    assert named
    for path, name in named:
        assert f"def {name or 'test_'}" in (CHECKOUT / "tests" / path).read_text()


def test_the_key_reference_is_current():
    generated = subprocess.check_output([sys.executable, CHECKOUT / "scripts/key-reference"], text=True)
    assert (CHECKOUT / "docs/policy-keys.md").read_text() == generated


def test_the_policy_page_has_every_verb():
    page = (CHECKOUT / "docs/policy.md").read_text()
    assert [verb for verb in VERBS if f"`{verb}`" not in page] == []
