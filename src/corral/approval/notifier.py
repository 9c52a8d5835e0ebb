"""The process that sends one notification. It reads its job on stdin, and prints what failed."""

import html
import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from corral.approval import answers, requests, wording
from corral.approval.notify import NOBODY_TOLD
from corral.base import extras
from corral.base.text import count, short_path
from corral.store import db, queue
from corral.store.audit.mask import masked
from corral.store.host_command import Failed, HostCommand
from corral.store.queue import Request

# Requests that come within this time share one message.
_GATHER_SECONDS = 1.0
# While a project's announced request is this fresh and unanswered, the next message waits.
_QUIET_SECONDS = 30
_SEND_SECONDS = 15
_LISTED = 5


def main() -> int:
    job = json.load(sys.stdin)
    burst = None
    while burst is None:
        time.sleep(_GATHER_SECONDS)
        burst = _claim(job["request"]) if db.exists() else []
    if not burst:
        return 0
    message = _message(burst, job["page"])
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda notifier: _send(notifier, message), job["notifiers"]))
    failure = "; ".join(filter(None, results))
    for request in burst:
        # If nobody was told, the next attempt tries again.
        requests.update(request.id, notify_failure=failure, **{"notified": 0} if all(results) else {})
    print(failure)
    return NOBODY_TOLD if all(results) else 0


def _claim(request_id: str) -> list[Request] | None:
    """The workspace's open requests that nobody has heard of, this one first. Marks them as announced.

    None while it is too soon after the last message.
    """
    with queue.opened() as found:
        own = found.get(request_id)
        if own is None or own.state != "pending" or own.notified:
            return []
        near = [r for r in found.in_state("pending") if not r.remote and r.workspace == own.workspace]
        if any(abs(time.time() - request.notified) < _QUIET_SECONDS for request in near):
            return None
        others = [r for r in near if r.id != own.id and not r.notified and r.since.age() < _QUIET_SECONDS]
        return [found.put(request._replace(notified=time.time())) for request in (own, *others)]


def _message(burst: list[Request], page: str) -> dict[str, Any]:
    """The first request as `corral pending --json` gives it, with words for people. Secrets are masked."""
    first = burst[0]
    link = page and f"{page}/?request={first.id}"
    # Masking comes before any text is cut short. A diff is left out: it shows the content of files.
    questions = [wording.without_secrets(requests.question_of(request)) for request in burst]
    project = os.path.basename(first.workspace) or short_path(first.workspace)
    title = (
        wording.headline(questions[0])
        if len(burst) == 1
        else f"corral: {len(burst)} commands need your approval"
    )
    parts = [wording.summary(question) for question in questions[:_LISTED]]
    if len(burst) > _LISTED:
        parts.append(f"and {count(len(burst) - _LISTED, 'more command')}")
    parts.append(link or f"To answer: corral approve {first.id if len(burst) == 1 else ''}".strip())
    words = {"title": wording.clipped(f"{title} ({project})"), "text": "\n\n".join(parts), "link": link}
    return {**masked(answers.describe(first)), "diff": "", "requests": [each.id for each in burst], **words}


def _send(notifier: str | list[str], message: dict[str, Any]) -> str:
    """What went wrong, or nothing. It never repeats a URL, which may hold a password."""
    name = notifier.partition("://")[0] if isinstance(notifier, str) else notifier[0]
    try:
        if isinstance(notifier, list):
            _run(notifier, json.dumps(message).encode() + b"\n")
        elif notifier == "desktop":
            _to_desktop(message)
        else:
            _through_apprise(notifier, message)
    except Failed as why:
        return f"{name}: {why}"
    return ""


def _run(argv: list[str], stdin: bytes = b"") -> None:
    HostCommand(argv, dict(os.environ)).run(stdin, _SEND_SECONDS)


def _to_desktop(message: dict[str, Any]) -> None:
    program = shutil.which("notify-send")
    if program is None:
        raise Failed("notify-send is not installed (Debian's libnotify-bin has it)")
    # The body is read as markup, after notify-send has decoded its backslashes.
    body = html.escape(message["text"], quote=False).replace("\\", "\\\\")
    _run([program, "--app-name=corral", "--urgency=critical", "--", message["title"], body])


def _through_apprise(url: str, message: dict[str, Any]) -> None:
    try:
        import apprise
    except ImportError:
        raise Failed(f"it needs Apprise. {extras.install_hint('notify')}") from None
    service = apprise.Apprise()
    if not service.add(url):
        raise Failed("Apprise does not understand this URL")
    if not service.notify(message["text"], message["title"], body_format=apprise.NotifyFormat.TEXT):
        raise Failed("the service did not take the message")


if __name__ == "__main__":
    sys.exit(main())
