"""The duties of process 1, for corral as a container's entrypoint."""

import os
import signal

from corral.sandbox.process.ipc import shell_exit_code

_SENT_BY_KERNEL = 0x80
_NOT_FORWARDED = {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}


def serve_as_init() -> None:
    """Return in a child. This process reaps orphans and forwards signals until that child exits.

    Process 1 gets no signal that it has no handler for, so `docker stop` would not reach a corral
    that is waiting for an answer.
    """
    awaited = signal.valid_signals() - _NOT_FORWARDED
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if not child:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    while True:
        _reap(child)
        sent = signal.sigwaitinfo(awaited)
        # The child gets the terminal's signals by itself, except SIGHUP, which goes to the session's leader.
        is_for_child = sent.si_code != _SENT_BY_KERNEL or sent.si_signo == signal.SIGHUP
        if is_for_child and sent.si_signo != signal.SIGCHLD:
            os.kill(child, sent.si_signo)


def _reap(child: int) -> None:
    while (found := os.waitpid(-1, os.WNOHANG))[0]:
        if found[0] == child:
            os._exit(shell_exit_code(found[1]))
