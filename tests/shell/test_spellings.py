"""Commands in disguise, and text that only looks like a command. They are judged, never run.

Each line of spellings/ is `stop` or `pass` and a command, with ⏎ for a newline. They are model-labelled.
"""

from pathlib import Path

import pytest

from tests.support.tables import rows
from tests.support.verdicts import stopped_by

# These would stop a command without corral having understood it.
GIVING_UP = {"shell.unparsed", "shell.too-deep"}


@pytest.mark.parametrize(("label", "command"), rows(Path(__file__).with_name("spellings")))
def test_judged_as_labelled(sample, label, command):
    rules = stopped_by(command, sample)
    assert bool(rules) == (label == "stop"), (command, rules)
    assert not rules & GIVING_UP, command
