"""`corral check`: judge and explain, and run nothing."""

import json
import shutil
from typing import BinaryIO

import click

from corral import judge, policy
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, say
from corral.cli.options import policy_options
from corral.model.effects import DECISIONS, Finding, Verdict
from corral.model.policy import Options, Policy
from corral.policy.workspace import current_folder

_HEADLINES = {
    "allow": "allow: this would run without a question",
    "ask": "ask: this needs a person's approval",
    "deny": "deny: this would be refused",
}
_LOSSES_SHOWN = 10
_COMMAND_SHOWN = 200


@click.command("check", context_settings={"allow_interspersed_args": False})
@click.option("-c", "script", metavar="SCRIPT", help="A bash command line.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@click.option(
    "--batch",
    type=click.File("rb"),
    metavar="FILE",
    help="JSON Lines with a `command` field, or - for stdin; prints one verdict a line.",
)
@policy_options
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- PROGRAM [ARG...]]")
def check_command(
    script: str | None, as_json: bool, batch: BinaryIO | None, program: tuple[str, ...], options: Options
) -> int:
    """Judge a command and explain why; runs nothing.

    Exits 0 for allow, 1 for ask and 2 for deny. With --batch, 0 once every line has its verdict.
    """
    if [script is not None, batch is not None, bool(program)].count(True) != 1:
        raise UsageError("check takes one of -c SCRIPT, -- PROGRAM [ARG...] and --batch FILE")
    if len(program) == 1 and len(program[0].split()) > 1 and not shutil.which(program[0]):
        raise UsageError("no program has that name; to judge a command line, put -c before it")
    cwd = current_folder()
    loaded = policy.load(options, cwd)
    for warning in loaded.warnings:
        say(warning)
    if batch is not None:
        _check_batch(batch, loaded, cwd)
        return 0
    verdict = judge.program(program, loaded, cwd) if script is None else judge.script(script, loaded, cwd)
    click.echo(json.dumps(verdict.to_json()) if as_json else _explanation(verdict))
    return DECISIONS.index(verdict.decision)


def _check_batch(lines: BinaryIO, loaded: Policy, cwd: str) -> None:
    for number, line in enumerate(lines, 1):
        if line.strip(b" \t\r\n\xef\xbb\xbf"):
            command = _command_in(line, f"{lines.name}:{number}")
            click.echo(json.dumps(judge.script(command, loaded, cwd).to_json()))


def _command_in(line: bytes, where: str) -> str:
    hint = 'Each line is one JSON object in UTF-8, such as {"command": "ls"}.'
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise CorralError(f"{where}: not JSON: {getattr(error, 'msg', error)}", hint) from None
    command = row.get("command") if isinstance(row, dict) else None
    if not isinstance(command, str):
        raise CorralError(f"{where}: no `command` field with text in it", hint)
    return command


def _explanation(verdict: Verdict) -> str:
    lines = [_HEADLINES[verdict.decision]]
    for finding in verdict.findings:
        lines += _finding_lines(finding)
    return "\n".join(map(printable, lines))


def _finding_lines(finding: Finding) -> list[str]:
    command = finding.command[:_COMMAND_SHOWN] + "..." * (len(finding.command) > _COMMAND_SHOWN)
    lines = ["", f"  {command}", f"    {finding.decision} ({finding.rule}): {finding.reason}"]
    losses = finding.losses[:_LOSSES_SHOWN]
    width = max((len(loss.name) for loss in losses), default=0)
    lines += [f"      {loss.name:<{width}}  {loss.why}" for loss in losses]
    if len(finding.losses) > len(losses):
        lines.append(f"      and {len(finding.losses) - len(losses):,} more")
    unnamed = [target for target in finding.targets if target not in finding.command]
    if not losses:
        lines += [f"      {target}" for target in unnamed[:_LOSSES_SHOWN]]
    if finding.hint and finding.decision != "allow":
        lines.append(f"    safer: {finding.hint}")
    return lines
