import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from corral.base import text


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_holds_nothing_that_a_terminal_acts_on(anything):
    assert text.printable(anything).isprintable()


def test_what_cannot_be_shown_is_spelled_out():
    assert text.printable("é\x1b[2K\r\u202e\udcff\n", keep_lines=True) == "é\\x1b[2K\\r\\u202e\\xff\n"


@settings(max_examples=20)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_bash_reads_a_quoted_command_line_back(words):
    script = "printf '%s\\0' " + text.command_line(words)
    assert subprocess.check_output(["bash", "-c", script]).decode().split("\0")[:-1] == words


def test_sizes():
    assert [text.size(n) for n in (1, 999, 2_100_000, 999_999)] == ["1 byte", "999 bytes", "2.1 MB", "1.0 MB"]
