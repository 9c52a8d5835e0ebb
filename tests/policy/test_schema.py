"""Policy files as people save them: read rightly, or refused with the file, the line and the cause."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.base.errors import PolicyError
from corral.policy import schema

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"


def read(text):
    return schema.read(text if isinstance(text, bytes) else text.encode(), "p.yaml")[0]


def denied(text):
    return [path for path, _ in read(text)["scope.denied_paths"]]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfscope:\n  denied_paths: [a]\n",
        b"scope:\r\n  denied_paths:\r\n    - a\r\n",
        "scope:\n  denied_paths: [a]\n".encode("utf-16"),
        b"---\nscope: {denied_paths: a}\n...\n",
        b"scope:\n  denied_paths:\n  - a   # why\n  -\n",
        b"scope:\n  <<: {denied_paths: [a]}\n",
    ],
)
def test_a_list_is_read_however_it_was_saved(saved):
    assert denied(saved) == ["a"]


def test_a_folder_may_be_named_like_a_number_or_a_truth_value():
    assert denied("scope: {denied_paths: [no, 1.10, 007, $HOME/x]}") == ["no", "1.10", "007", "~/x"]


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("approval: {terminal: yes}", "approval.terminal", True),
        ("approval: {terminal: 'No'}", "approval.terminal", False),
        ("approval: {timeout_seconds: '90'}", "approval.timeout_seconds", 90),
        ("guard: off", "guard", "off"),
        ("network: None", "network", ("none", (), "ask", ())),
        ("network: {allow: GitHub.com}", "network", ("allowlist", ("github.com",), "ask", ())),
        ("trash: {max_size: 1.5 GB}", "trash.max_size", 1_500_000_000),
        ("limits: {memory: 2GiB}", "limits.memory", 2 << 30),
        (f"approvers: {{kim: {KEY} kim@laptop}}", "approvers", {"kim": KEY}),
    ],
)
def test_values_mean_what_they_say(text, key, value):
    assert read(text)[key] == value


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "scope:\nrules:\n"])
def test_an_empty_policy_sets_nothing(text):
    assert read(text) == {}


def test_require_is_a_list_of_maps_or_one_map():
    listed = read("rules: [{match: {verb: delete}, require: [{reason: required}, {dry_run_diff: yes}]}]")
    joined = read("rules: {match: {verb: delete}, require: {reason: required, dry_run_diff: true}}")
    assert listed["rules"] == joined["rules"]
    assert joined["rules"][0]["require"] == (("reason", True), ("dry_run_diff", True))


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("\nscope:\n  denied_path: [a]", 3, "Did you mean denied_paths?"),
        ("netwrk: none", 1, "Did you mean network?"),
        ("network: off", 1, "host, none"),
        ("scope:\n\tdenied_paths: [a]", 2, "spaces, not tabs"),
        ("scope:\n  denied_paths: [a\nnetwork: none", 2, "not valid YAML"),
        ("scope:\n  denied_paths: *.pem", 2, "in quotes"),
        ("scope:\n  denied_paths: a, b", 2, "Write [a, b]"),
        ("scope:\n  denied_paths:\n    -a\n    -b", 3, "Write [a, b]"),
        ("scope:\n  denied_paths: [a\\b]", 2, "backslash"),
        ("scope:\n  hidden_paths: [$XDG_DATA_HOME/x]", 2, "not expanded"),
        ("scope:\n  hidden_paths: [\u201csecrets\u201d]", 2, "typographic"),
        ('rules:\n- {match: {command: "make\xa0deploy"}, decision: deny}', 2, "no-break space"),
        ("rules:\n- {match: {command: git push \u2013f}, decision: deny}", 2, "en dash"),
        ("scope:\n  denied_paths: [in\u200bfra]", 2, "zero width space"),
        ("scope:\n\xa0\xa0denied_paths: [infra]", 2, "no-break space"),
        ("scope:\n  allowed_paths: ~", 2, "Write ~/"),
        ("network: none\nnetwork: host", 2, "set twice"),
        ("network: {allow: ['https://example.com']}", 1, "no host name"),
        ("rules:\n- match: {verb: delte}\n  decision: ask", 2, "Did you mean delete?"),
        ("rules:\n- match:\n    target_count: >10\n  decision: ask", 3, "in quotes"),
        ("rules:\n- match: {target_count: 10}\n  decision: ask", 2, "no comparison"),
        ("rules:\n- match: {verb: []}\n  decision: allow", 2, "empty match"),
        ("rules:\n- decision: allow", 2, "needs `match`"),
        ("rules:\n- match: {command: ls}", 2, "does nothing"),
        ("rules:\n- match: {command: a && b}\n  decision: deny", 2, "one simple command"),
        ("rules:\n- match: {verb: delete}\n  require:\n  - approval:", 4, "empty requirement"),
        ("rules:\n- match: {verb: delete}\n  require: {approval: {algo: rsa}}", 3, "ed25519"),
        ("approvers: {kim: ssh-rsa AAAA}", 1, "not an Ed25519"),
        ("approval: {timeout_seconds: 2m}", 1, "whole number"),
        ("audit: {failure: ignore}", 1, "block"),
        ("audit: {signing_key: ../x}", 1, "no key name"),
        ("policy: !!python/object/apply:os.getcwd []", 1, "tag"),
        ("- a list", 1, "keys and values"),
        (b"\npolicy: caf\xe9", 2, "UTF-8"),
        ("policy: " + "[" * 5000, 1, "nested too deeply"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, says):
    with pytest.raises(PolicyError) as error:
        read(text)
    assert str(error.value).startswith(f"p.yaml:{line}: ")
    assert says in str(error.value)


def test_an_invisible_character_stays_in_prose_and_where_it_is_escaped():
    assert denied('scope: {denied_paths: ["10\\u202fAM"]}') == ["10\u202fAM"]
    assert read("policy: Boutique\xa0!")["policy"] == "Boutique\xa0!"


def test_an_alias_bomb_is_refused():
    words = ", ".join(["a"] * 1000)
    bomb = f"rules: [&r {{match: {{tool: [{words}]}}, decision: ask}}, {', '.join(['*r'] * 1000)}]"
    with pytest.raises(PolicyError, match="counting aliases"):
        read(bomb)


PIECES = ["scope", "rules", "match", "require", "network", "denied_paths", ": ", "\n", "  ", "- ", "[", "]"]


@given(
    st.lists(
        st.sampled_from([*PIECES, "{", "}", "&a ", "*a", "<<", "'", '"\\', "~", "9"]) | st.text(max_size=3)
    )
)
def test_any_text_is_read_or_refused_with_a_line(pieces):
    try:
        assert isinstance(read("".join(pieces)), dict)
    except PolicyError as error:
        assert error.message.startswith("p.yaml:")
