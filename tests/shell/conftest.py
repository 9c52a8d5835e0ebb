import pytest

from tests.support.marker import Bench
from tests.support.tables import sample  # noqa: F401


@pytest.fixture
def bench(scratch):
    return Bench(scratch)
