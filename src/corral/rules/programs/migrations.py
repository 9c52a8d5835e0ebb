"""Resetting a framework's test database passes."""

from collections.abc import Iterator

from corral.model.effects import Effect
from corral.rules.call import Call
from corral.rules.options import Parsed

# Only frameworks whose test environment has a database of its own from the start. Laravel's falls
# back to the ordinary one when `.env.testing` is missing.
_ENVIRONMENTS = {"rails": "RAILS_ENV", "rake": "RAILS_ENV", "mix": "MIX_ENV"}


def unless_test_database(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    variable = _ENVIRONMENTS.get(call.name)
    # rake also takes variables as arguments.
    env = {
        **call.env,
        **{name: value for name, _, value in (word.partition("=") for word in parsed.operands)},
    }
    chosen = parsed.value("--environment") or env.get(variable or "")
    aimed_elsewhere = "DATABASE_URL" in env or any(word.endswith(":all") for word in parsed.operands)
    if call.remote or variable is None or chosen != "test" or aimed_elsewhere:
        yield effect
