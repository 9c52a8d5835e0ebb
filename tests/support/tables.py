"""Tables of commands, with a test for each row. Judging changes nothing, so the rows share one project."""

import pytest


def rows(folder):
    """The label and the command of each line in the folder's files. ⏎ stands for a newline."""
    return [
        pytest.param(*line.replace("⏎", "\n").split(" ", 1), id=f"{path.stem}:{number}")
        for path in sorted(folder.glob("*.txt"))
        for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
        if line
    ]


@pytest.fixture
def sample(template, monkeypatch, no_real_state):
    """Like `here`, but not a copy: only for tests that judge."""
    return template.enter(monkeypatch)
