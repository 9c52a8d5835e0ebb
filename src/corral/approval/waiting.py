"""One command's wait for the answer to its request."""

from contextlib import ExitStack, closing
from typing import Any

from corral.approval import requests
from corral.approval.how_to_ask import HowToAsk
from corral.approval.notify import Notification
from corral.approval.question import Question
from corral.approval.terminal import NoAnswer
from corral.base import text
from corral.model.policy import Policy
from corral.store import handoffs, queue


class Wait(ExitStack):
    """Inside it, the request counts as waited for. That ends with the process, however it dies."""

    def __init__(self, question: Question, policy: Policy, how: HowToAsk, seconds: float) -> None:
        super().__init__()
        self._policy, self._quiet, self._seconds = policy, how.quiet, seconds
        self._webhook: Any = None
        self._notification: Notification | None = None
        retry_key = "" if question.needs.signatures else how.retry_key
        self.request = requests.file(question, policy.approval.expiry_seconds, seconds, retry_key)
        if retry_key:
            handoffs.expect_retry(retry_key)
        self.enter_context(queue.waiting_lock(self.request.id)).take(shared=True)

    def announce(self) -> None:
        """Send the request to the webhook and the notifiers."""
        if self._policy.approval.webhook:
            self._webhook = self.enter_context(webhook(self._policy, self.request.id, self._seconds))
            self._webhook.submit(self.request)
        if self._policy.approval.notify and not self.request.notified:
            self._notification = Notification(self.request.id, self._policy)

    def is_over(self) -> bool:
        """Whether the request was answered or closed. Raises NoAnswer if nobody can learn of it."""
        if self._webhook:
            self._webhook.poll()
        self.request = requests.find(self.request.id)
        if self.request.state == "pending" and self._notification and (why := self._notification.failure()):
            if self._notification.reached_nobody and not (self._webhook or queue.anyone_listens()):
                raise NoAnswer(f"the notification failed ({why})")
            if not self._quiet:
                text.say(f"a notification failed ({why})")
        return self.request.state != "pending"


def webhook(policy: Policy, request_id: str, seconds: float) -> Any:
    from corral.approval.webhook import Webhook

    return closing(Webhook(policy, request_id, seconds))
