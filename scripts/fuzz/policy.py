"""Fuzz the policy loader: any bytes give a policy or a PolicyError, and untrusted ones loosen nothing.

usage: python scripts/fuzz/policy.py -max_total_time=120 -timeout=5    (needs atheris)
"""

import os
import sys
import tempfile

import atheris

with atheris.instrument_imports(include=["corral", "yaml"]):
    from corral.base.errors import PolicyError
    from corral.base.locations import inside
    from corral.policy import layer, schema
    from corral.policy.draft import Draft

HOME = tempfile.TemporaryDirectory()
WORKSPACE = f"{HOME.name}/project"
os.environ.update(HOME=HOME.name, XDG_STATE_HOME=f"{HOME.name}/state")
(DEFAULT,) = layer.profile("default")


def load(data: bytes) -> None:
    try:
        fuzzed = layer.Layer("workspace", f"{WORKSPACE}/corral.yaml", *schema.read(data, "corral.yaml"))
    except PolicyError as error:
        assert error.message.startswith("corral.yaml:")
        return
    trusted, untrusted = Draft(WORKSPACE), Draft(WORKSPACE)
    trusted.apply(fuzzed)
    trusted.finish("default")

    untrusted.apply(DEFAULT)
    untrusted.tighten(fuzzed, WORKSPACE)
    policy = untrusted.finish("default")
    assert all(inside(path, WORKSPACE) for path in policy.scope.allowed)
    assert policy.scope.denying(f"{WORKSPACE}/.git") and policy.scope.hides_variable("GH_TOKEN")
    assert not any(rule.decision == "allow" for rule in policy.rules)
    assert not (policy.approvers or policy.credentials or policy.approval.webhook or policy.guard == "off")


atheris.Setup(sys.argv, load)
atheris.Fuzz()
