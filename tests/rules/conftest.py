from tests.support.tables import sample  # noqa: F401
