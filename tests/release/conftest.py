import pytest

from tests.release.releases import RELEASES, unpack


@pytest.fixture(scope="session", params=RELEASES, ids=lambda commit: commit[:7])
def release(request, shared_scratch):
    """The folder of a released version's source."""
    return unpack(request.param, shared_scratch / f"release-{request.param}")
