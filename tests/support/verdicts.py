"""Judge commands in this process. Nothing here runs them."""

from corral import judge, policy, rules
from corral.evidence import World


def verdict(command, project, **how):
    return judge.script(command, policy.load(), str(project.path), env=project.env, **how)


def stopped_by(command, project, **how):
    """The rules that ask about the command or deny it."""
    findings = verdict(command, project, **how).findings
    stopping = [finding for finding in findings if finding.decision != "allow"]
    return {rule for finding in stopping for rule in (finding.rule, finding.effect.rule)}


def stopped_live(command, project):
    """The rules that are sure to stop the command where the guard sees it start."""
    world = World(policy.load().scope, project.env, live=True)
    effects = rules.of_script(command, world, str(project.path))
    return {effect.rule for effect in effects if effect.definite and effect.decision in ("ask", "deny")}
