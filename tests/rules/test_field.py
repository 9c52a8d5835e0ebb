"""Hard spellings in both directions, model-labelled. They are judged, never run.

Each line of field/*.txt is the rule that must stop the command, or `pass`, and the command. ⏎ is a newline.
"""

from pathlib import Path

import pytest

from tests.support.tables import rows
from tests.support.verdicts import stopped_by


@pytest.mark.parametrize(("wanted", "command"), rows(Path(__file__).with_name("field")))
def test_judged_as_labelled(sample, wanted, command):
    found = stopped_by(command, sample)
    assert not found if wanted == "pass" else wanted in found, (command, found)
