"""Layers, trust, and which folder is the workspace."""

import os
import shutil

import pytest

from corral import policy
from corral.base import locations
from corral.base.errors import CorralError, PolicyError
from corral.model.policy import Options
from corral.policy import layer, trust


def access(project, name, cwd=None, **flags):
    return policy.load(Options(**flags), cwd).scope.access(os.path.normpath(project / name))


def trust_file(path):
    trust.trust(layer.read("workspace", str(path)))


@pytest.fixture
def system(here, monkeypatch):
    path = here.root / "etc/policy.yaml"
    monkeypatch.setattr(locations, "SYSTEM_POLICY", str(path))
    return lambda text: here.write(path, text)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("src/app.py", "allowed"),
        ("infrastructure", "allowed"),
        ("infra/main.tf", "denied"),
        (".git/HEAD", "denied"),
        ("vendor/lib/.git/config", "denied"),
        ("corral.yaml", "denied"),
        (".claude/settings.local.json", "denied"),
        ("../.config/corral/policy.yaml", "denied"),
        ("../.ssh/id_ed25519", "hidden"),
        ("../.local/state/corral/state.db", "hidden"),
        ("../notes", "outside"),
        ("/tmp/x", "scratch"),
    ],
)
def test_the_default_scope(here, name, expected):
    assert access(here, name) == expected


def test_later_layers_win_and_protections_add_up(here, system):
    system("approval: {timeout_seconds: 1, expiry_seconds: 5}\nscope: {denied_paths: a}")
    here.policy("approval: {timeout_seconds: 2}\nscope: {denied_paths: b/, allowed_paths: [., ../lib]}")
    named = here.write("../extra.yaml", "policy: extra\nscope: {allowed_paths: ., hidden_paths: c}")
    loaded = policy.load(Options(policy=str(named), deny=("d",), network="none"))
    assert (loaded.name, loaded.network.mode) == ("extra", "none")
    assert (loaded.approval.timeout_seconds, loaded.approval.expiry_seconds) == (2, 5)
    assert loaded.scope.allowed == (str(here.path),)
    assert [loaded.scope.access(str(here / name)) for name in "abcd"] == [
        "denied",
        "denied",
        "hidden",
        "denied",
    ]


def test_allowing_exactly_a_denied_path_lifts_the_deny(here):
    assert access(here, "infra/main.tf", allow=("infra/",)) == "allowed"
    assert access(here, "infra/main.tf", str(here / "src"), allow=("infra",)) == "allowed"
    assert access(here, "infra/dev/x", allow=("infra/dev",)) == "denied"
    assert "infra/dev stays denied" in policy.load(Options(allow=("infra/dev",))).warnings[0]


def test_nothing_lifts_a_deny_of_the_system(here, system):
    system("scope: {denied_paths: [docs]}\nnetwork: none")
    here.policy("scope: {allowed_paths: [., docs]}\nnetwork: host")
    loaded = policy.load(Options(allow=("docs",), network="host"))
    assert loaded.scope.access(str(here / "docs/guide.md")) == "denied"
    assert loaded.network.mode == "none"


def test_corral_itself_stays_denied_whatever_is_allowed(here):
    package = locations.PACKAGE
    scope = policy.load(Options(allow=(package, os.path.dirname(package), str(here.home)))).scope
    assert scope.access(f"{package}/gate.py") == "denied"
    assert scope.access(str(here.home / ".config/corral/policy.yaml")) == "denied"
    assert scope.access(str(here.state / "cache/x")) == "hidden"


LOOSE = """
scope: {allowed_paths: [src, infra, ../elsewhere], denied_paths: [src/util.py], allowed_env: [GH_TOKEN]}
guard: off
approval: {webhook: "https://example.com", terminal: false}
audit: {signing_command: [./sign]}
rules:
  - {match: {command: git push}, decision: allow}
  - {match: {command: make}, decision: deny}
"""


def test_an_untrusted_file_only_tightens_and_corral_says_what_it_left_out(here):
    here.write("corral.yaml", LOOSE)
    loaded = policy.load()
    scope = loaded.scope
    names = ["src/app.py", "src/util.py", "docs", "infra/main.tf", "../elsewhere"]
    assert [scope.access(os.path.normpath(here / name)) for name in names] == [
        *("allowed", "denied", "outside", "denied", "outside")
    ]
    assert [rule.decision for rule in loaded.rules] == ["deny"]
    assert (loaded.guard, loaded.approval.webhook, loaded.approval.terminal) == ("auto", None, False)
    assert not loaded.audit.signing_command
    assert scope.hides_variable("GH_TOKEN")
    for left_out in (
        "../elsewhere",
        "infra",
        "guard",
        "approval.webhook",
        "the allow at line 7",
        "policy trust",
    ):
        assert left_out in loaded.warnings[0]


def test_trust_ends_with_an_edit_that_loosens(here):
    path = here.write("corral.yaml", "guard: off\n")
    trust_file(path)
    assert (policy.load().guard, policy.load().warnings) == ("off", ())
    here.write("corral.yaml", "guard: off\nsandbox: landlock\n")
    assert policy.load().guard == "auto"


def test_an_untrusted_file_may_choose_a_stricter_profile_only(here):
    here.write("corral.yaml", "extends: strict")
    loaded = policy.load()
    assert (loaded.profile, loaded.network.mode, loaded.scope.visible) == ("strict", "none", "system")
    assert not loaded.warnings
    here.policy("extends: strict")
    for looser in ("default", "ci"):
        here.write("corral.yaml", f"extends: {looser}")
        assert (policy.load().profile, policy.load().network.mode) == ("strict", "none")


def test_the_profiles(here):
    strict, readonly, ci = (policy.load(Options(profile=name)) for name in ("strict", "readonly", "ci"))
    assert (strict.scope.git, strict.destructive_verbs) == ("readonly", "ask")
    assert readonly.scope.allowed == ()
    assert not ci.approval.terminal
    assert all(p.scope.hiding(str(here.home / ".aws/credentials")) for p in (strict, readonly, ci))


def test_an_allowed_path_is_not_followed_through_a_link_that_a_command_could_have_made(here):
    here.policy("scope: {allowed_paths: [., out]}")
    (here / "out").symlink_to(here.home)
    loaded = policy.load()
    assert loaded.scope.allowed == (str(here.path),)
    assert "symlink" in loaded.warnings[0]


def test_a_denied_link_protects_where_it_leads(here):
    (here / "prod").symlink_to("docs")
    assert access(here, "docs/guide.md", deny=("prod",)) == "denied"
    assert access(here, "prod", deny=("prod",)) == "denied"


def test_globs_work_in_a_workspace_whose_name_looks_like_one(here):
    odd = here.home / "[a] b"
    here.write(odd / "corral.yaml", "scope: {denied_paths: ['**/*.pem', 'keys/?']}")
    scope = policy.load(cwd=str(odd)).scope
    names = ["a/b/c.pem", "c.pem", "keys/1/x", "keys/12", "infra/x"]
    assert [scope.access(str(odd / name)) for name in names] == ["denied"] * 3 + ["allowed", "denied"]


def test_the_workspace_is_named_or_else_the_nearest_marked_folder(here, monkeypatch):
    assert policy.load(cwd=str(here / "src")).workspace == str(here.path)
    monkeypatch.setenv("CORRAL_WORKSPACE", str(here / "docs"))
    assert policy.load().workspace == str(here / "docs")
    assert policy.load(Options(workspace="src")).workspace == str(here / "src")
    with pytest.raises(CorralError, match="not a folder"):
        policy.load(Options(workspace="missing"))


def test_the_home_folder_is_a_workspace_only_when_named(here):
    (here.home / ".git").mkdir()
    (here.home / "plain").mkdir()
    assert policy.load(cwd=str(here.home / "plain")).workspace == str(here.home / "plain")
    for folder in (str(here.home), "/"):
        loaded = policy.load(cwd=folder)
        assert loaded.scope.allowed == ()
        assert "no workspace" in loaded.warnings[0]
    assert policy.load(Options(workspace="~")).scope.allowed == (str(here.home),)


def test_a_nested_repository_sheds_no_restriction(here):
    here.write(
        "corral.yaml",
        "network: none\nscope: {denied_paths: docs/api}\nrules: {match: {command: x}, decision: deny}",
    )
    for nested in ("infra", "docs"):
        (here / nested / ".git").mkdir()
    assert access(here, "infra/main.tf", str(here / "infra")) == "denied"
    inner = policy.load(cwd=str(here / "docs"))
    assert (inner.workspace, inner.network.mode, len(inner.rules)) == (str(here / "docs"), "none", 1)
    assert inner.scope.access(str(here / "docs/api/x")) == "denied"
    assert inner.scope.access(str(here / "docs/guide.md")) == "allowed"


def test_a_project_without_git_keeps_infra_denied_after_a_cd(here):
    shutil.rmtree(here / ".git")
    assert here.sh("true").returncode == 0
    assert here.sh("touch made", cwd=here / "infra").returncode != 0
    assert not (here / "infra/made").exists()


def test_the_hash_follows_what_the_policy_says(here):
    first = policy.load().sha256
    assert policy.load(cwd=str(here / "src")).sha256 == first
    here.policy("network: none")
    assert policy.load().sha256 != first


def test_a_damaged_or_stale_cache_changes_nothing(here):
    here.policy("network: none")
    before = policy.load()
    for entry in (here.state / "cache").glob("policy-*"):
        entry.write_bytes(entry.read_bytes().replace(b"none", b"host"))
    assert policy.load() == before


def test_what_cannot_be_a_policy_is_refused(here):
    os.mkfifo(here / "corral.yaml")
    with pytest.raises(PolicyError, match="not a regular file"):
        policy.load()
    os.unlink(here / "corral.yaml")
    here.write("corral.yaml", "#" * (layer.MAX_BYTES + 1))
    with pytest.raises(PolicyError, match="larger than"):
        policy.load()
