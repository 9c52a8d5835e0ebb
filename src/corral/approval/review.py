"""A person answers the queue from a terminal of their own, or with a key."""

import os
import time
from collections.abc import Callable

from corral.approval import answers, plans, requests, signatures, terminal, wording
from corral.approval.answers import Approver
from corral.approval.question import Question
from corral.approval.terminal import NoAnswer
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import count, printable, say
from corral.store import keys, queue
from corral.store.queue import Request

_POLL_SECONDS = 0.25
# The pause after a question was withdrawn, so that a late yes does not answer the next one.
_SETTLE_SECONDS = 2
_OpenKey = Callable[[str], keys.PrivateKey]


def heading(request: Request) -> str:
    question = requests.question_of(request)
    if request.state == "expired":
        state = f"missed: nobody answered, and its command did not run ({time.ctime(request.created.wall)})"
    elif waiting := request.seconds_waiting:
        state = f"its command waits {wording.duration(waiting)} more"
    else:
        state = "its command did not run and is not waiting; an approval holds for its next try"
    parts = [f"request {request.id} from {wording.clipped(question.asker, 80)}", state]
    if request.notify_failure:
        parts.append(f"a notification failed ({request.notify_failure})")
    if signed := answers.signed_by(request, question):
        parts.append(f"signed by {', '.join(signed)}")
    return printable("; ".join(parts)) + (f"\n{wording.headline(question)}" if question.further else "")


def watch(approver: Approver, open_own_key: _OpenKey) -> None:
    """Ask about each request as it comes, for as long as there is a terminal."""
    seen: set[str] = set()
    with queue.listening():
        print("Watching the queue. Commands wait for your answer until you press Ctrl-C.")
        print('A no can carry a reason for the agent: "no, archive it instead".', flush=True)
        while terminal.available():
            request = next((found for found in answers.pending() if found.id not in seen), None)
            if request is None:
                time.sleep(_POLL_SECONDS)
                continue
            seen.add(request.id)
            print(flush=True)
            try:
                one(request, approver, open_own_key)
            except (CorralError, NoAnswer) as error:
                say(str(error))
                time.sleep(_SETTLE_SECONDS)


def one(
    request: Request, approver: Approver, open_own_key: _OpenKey, *, hour: bool = False, always: bool = False
) -> bool:
    """Show a request and answer it. False if the person rejected it."""
    if request.state != "pending":
        raise requests.NotOpen(request)
    question = requests.question_of(request)
    if hour:
        answers.check_grantable(question)
    subjects = answers.offered_subjects(question) if always else ()
    shown = f"{heading(request)}\n{wording.details(question)}\n"
    shown += "".join(f"  a yes also allows, {what}\n" for what in _extras(question, hour, subjects))
    key_path = _check_key(approver, request, question)
    if terminal.available():
        with terminal.opened(lambda: _still_pending(request.id)) as screen:
            screen.show(shown)
            answer = terminal.converse(screen, question)
        if not answer.approved:
            approver.reject(request, answer.reason)
            print(f"Rejected {request.id}.", flush=True)
            return False
        hour, subjects = hour or answer.for_an_hour, subjects or answer.always
    else:
        print(shown, end="")
    if key_path:
        approver = approver._replace(key=open_own_key(key_path))
    waits = requests.find(request.id).seconds_waiting > 0
    done = approver.approve(request, for_an_hour=hour, always=subjects)
    print(_result(done, question, waits), flush=True)
    for what in _extras(question, hour, subjects) if done.state != "pending" else ():
        print(f"Allowed, {what}", flush=True)
    return True


def _check_key(approver: Approver, request: Request, question: Question) -> str | None:
    """See that this approver can approve. Returns the path of a key to sign with, if one is to be opened."""
    if approver.key:
        _check_counts(approver.key, question)
        return None
    if not question.needs.signatures:
        return None
    ssh_key = f"{locations.home()}/.ssh/id_ed25519"
    for path, public in {**keys.own(), ssh_key: keys.public_half(ssh_key)}.items():
        if public and answers.could_sign(public, request, question):
            return path
    raise CorralError(
        f"request {request.id} needs {wording.signatures(question.needs)}, and no key here would add to that",
        f"Name one: corral approve {request.id} --key FILE",
    )


def _check_counts(key: keys.PrivateKey, question: Question) -> None:
    # Anyone can make a key, so it replaces a terminal only if the policy lists it.
    matters = question.needs.signatures or not terminal.available()
    if matters and not signatures.owner(key.public, question):
        raise CorralError(
            f"the key {key.public.fingerprint} is not among the approvers of the policy {question.policy}",
            f"Its approvers: {', '.join(question.approvers) or 'none'}.",
        )


def _still_pending(request_id: str) -> None:
    request = requests.find(request_id)
    if request.state != "pending":
        raise NoAnswer(requests.NotOpen(request).message)


def _result(request: Request, question: Question, waits: bool) -> str:
    if request.state == "pending":
        signed = ", ".join(answers.signed_by(request, question))
        return printable(
            f"Signed by {signed}. Request {request.id} needs {wording.signatures(question.needs)}."
        )
    if waits:
        then = "Its command goes ahead."
    elif request.state == "used":
        then = "Its command did not run, and can be tried again."
    else:
        then = f"Its command runs once, if it is tried again within {wording.duration(request.seconds_left)}."
    return f"Approved {request.id}. {then}"


def _extras(question: Question, hour: bool, subjects: tuple[str, ...]) -> list[str]:
    """What a yes allows besides the one command."""
    granted = [f"in that workspace for an hour: {words}" for words in wording.grants(question).values()]
    lasting = [f"in that project from now on: {printable(rule.words)}" for rule in question.lasting_rules]
    return granted * hour + lasting * bool(subjects)


def plan(path: str, approver: Approver) -> bool:
    """Show a file of commands and approve them together. False if the person declined."""
    steps = plans.read(path, approver.policy, os.getcwd())
    questions = [step.question for step in steps if step.question]
    if not questions:
        print(f"Nothing in {printable(path)} needs approval.")
        return True
    for question in questions:
        if approver.key:
            _check_counts(approver.key, question)
    shown = f"corral: {len(questions)} of this plan's {count(len(steps), 'command')} need your approval\n"
    for step in steps:
        free = f"  {printable(step.command)}\n  needs no approval"
        shown += f"\n{wording.summary(step.question, whole_command=True) if step.question else free}\n"
    if terminal.available():
        with terminal.opened() as screen:
            screen.show(shown + "\n")
            if not screen.confirm("Run it? Each command may run once."):
                return False
    else:
        print(shown)
    done = plans.approve(questions, approver)
    waiting = sum(request.state == "pending" for request in done)
    print(
        f"Approved plan {done[0].plan}: {count(len(done) - waiting, 'command')} may run once each,"
        f" within {wording.duration(min(request.seconds_left for request in done))}."
        + (f" {waiting} more when the other approvers have signed." if waiting else "")
    )
    return True
