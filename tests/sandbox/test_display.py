import pytest

from corral.sandbox.terminal.display import Display

ALTERNATE = b"\x1b[?1049h"


def after_question(*chunks):
    display = Display()
    for chunk in chunks:
        display.notice(chunk)
    return display.around_question(reads_keys=True)[1], display.needs_redrawing


def test_plain_output_needs_no_escape_sequences():
    assert after_question(b"plain\n") == (b"", False)


@pytest.mark.parametrize("cut", range(20))
def test_a_full_screen_is_drawn_again_however_it_arrived(cut):
    output = b"old" + ALTERNATE + b"\x1b[5;5Hmenu"
    assert after_question(output[:cut], output[cut:]) == (ALTERNATE + b"\x1b[5;5Hmenu", False)


def test_queries_and_the_bell_are_not_repeated():
    noise = b"\x1b[6n\x1b[>c\x1b[?u\x1b[?2026$p\x1b]11;?\x07\x1b]52;c;eA==\x1b\\\x1bP+q544e\x1b\\\x07"
    assert after_question(ALTERNATE, b"a" + noise + b"b") == (ALTERNATE + b"ab", False)


def test_too_long_a_drawing_is_left_to_the_program_until_it_erases_the_screen():
    flood = (ALTERNATE, b"x" * (2 << 20))
    assert after_question(*flood) == (ALTERNATE, True)
    assert after_question(*flood, b"\x1b[2Jnew") == (ALTERNATE + b"\x1b[2Jnew", False)
