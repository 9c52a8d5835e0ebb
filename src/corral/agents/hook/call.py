"""One call of an agent's tool on its way through the gate."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from corral import gate
from corral.agents import claude, workspace
from corral.agents.hook import codex
from corral.agents.hook.events import Event
from corral.approval import Answer, HowToAsk, Question
from corral.model.effects import Verdict
from corral.model.policy import Options

# Kept back from the time limit, so that corral can refuse before the client gives up.
SPARE_SECONDS = 5


class Settings(NamedTuple):
    agent: str
    options: Options
    # Whether corral-shell then runs each command, as `corral init claude` sets it up.
    prefix: bool
    seconds: float


class Call:
    def __init__(self, event: Event, settings: Settings) -> None:
        started, parent = time.monotonic(), os.getppid()
        self.settings = settings
        self.started_in = started_in(event, settings.agent)
        is_codex_command = settings.agent == "codex" and event.is_shell
        self.event = codex.with_workdir(event, self.started_in) if is_codex_command else event
        self.policy = workspace.load_policy(settings.agent, settings.options, self.started_in, event.cwd)
        if settings.prefix:
            self.policy = claude.with_session_folder(self.policy)
        self.has_dialog = settings.prefix and self.policy.approval.terminal and claude.has_dialog(event.mode)
        # For the client's own dialog.
        self.questions: list[Question] = []
        self.how_to_ask = HowToAsk(
            ask=self._leave_to_dialog if self.has_dialog else None,
            cancelled=lambda: os.getppid() != parent,
            deadline=started + settings.seconds - min(SPARE_SECONDS, settings.seconds / 4),
        )

    def admit(self, text: str, cwd: str, judged: Callable[[], Verdict]) -> tuple[gate.Admission, Verdict]:
        """Returns if the client may go on."""
        act = gate.Act(text, cwd, "hook", conversation=self.event.conversation)
        how = self.how_to_ask._replace(preview=lambda: self._preview(judged()))
        verdict = judged()
        return gate.admit(act, verdict, self.policy, how, judge_again=judged), verdict

    def _preview(self, verdict: Verdict) -> str:
        from corral.agents.hook import tool_preview

        return tool_preview.describe(self.event, verdict, self.policy)

    def _leave_to_dialog(self, question: Question) -> Answer:
        self.questions.append(question)
        return Answer(True, channel="dialog", reason="left to the client, whose answer the hook does not see")


def started_in(event: Event, agent: str) -> str:
    if agent == "codex":
        return event.project or os.getcwd()
    # Gemini and Copilot set it too.
    named = None if agent == "cursor" else os.environ.get("CLAUDE_PROJECT_DIR")
    # The event's folder is the last resort, since it follows the agent's `cd`.
    return named or event.project or event.cwd
