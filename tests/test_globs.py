from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from corral.base import globs


@settings(derandomize=True, max_examples=300)
@given(st.text("ab.[]!", max_size=4), st.text("ab.*?[]!", max_size=5))
def test_it_agrees_with_fnmatch(name, glob):
    assert globs.matches(name, glob) == fnmatchcase(name, glob)
