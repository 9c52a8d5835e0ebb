"""`corral serve`: the approvals page and the webhook's server."""

import os
import re
import signal
import socket
import stat
import sys

import click

from corral import policy
from corral.approval import notify
from corral.approval.answers import Approver
from corral.approval.question import user_name
from corral.base import extras, locations
from corral.base.errors import CorralError, UsageError
from corral.base.text import say
from corral.cli.keys import open_key, passphrase_file_option
from corral.cli.options import policy_options
from corral.model.policy import Options
from corral.store import queue
from corral.store.audit.append import Log
from corral.timeline import review

DEFAULT_PORT = 8740


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="0 picks a free one.",
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A DNS name under which it is reached.")
@click.option("--url", help="The address at which people open the page, for the links in notifications.")
@click.option("--keep-token", is_flag=True, help="Keep the page's link the same from one start to the next.")
@click.option("--key", metavar="KEY", help="Sign the page's approvals with this approver's key.")
@passphrase_file_option
@policy_options
def serve_command(
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    url: str | None,
    keep_token: bool,
    key: str | None,
    passphrase_file: str | None,
    options: Options,
) -> None:
    """Serve a page for approving requests, from this machine and from others through the webhook."""
    try:
        from waitress.server import create_server

        from corral.approval.server import access, app
    except ImportError as error:
        raise CorralError(f"corral serve needs {error.name}", extras.install_hint("serve")) from None

    approver = Approver(
        policy.load(options), user_name(), "page", open_key(key, passphrase_file) if key else None
    )
    Log(approver.policy)  # Fail now if approvals could not be recorded.
    # While the server is down, anything may take its port and be sent the token by an open page.
    token = access.lasting_token("approver") if keep_token else access.new_token()
    names = frozenset(name.lower() for name in (host, *allow_host, *_host_in(url)))
    runner_token, runner_token_source = access.runner_token()
    rights = access.Access({"approver": token, "runner": runner_token}, names)

    with _listen(host, port) as listener, queue.listening(), queue.serving_lock() as serving:
        server = create_server(
            app.create(approver, rights, review),
            sockets=[listener],
            ident="corral",
            threads=8,
            max_request_body_size=app.MAX_BODY_BYTES,
            connection_limit=500,
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        serving.take(shared=True)
        _introduce(listener, url, allow_host, token, runner_token_source)
        server.run()


def _host_in(url: str | None) -> list[str]:
    if url is None:
        return []
    if not (found := re.fullmatch(r"https?://([\w.-]+|\[[\w:.]+\])(:\d+)?(/[^?#\s]*)?", url)):
        raise UsageError(f"--url {url} is no web address", "Write https://HOST.")
    return [found[1]]


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise CorralError(
            f"cannot listen on {host}, port {port}: {why}", "Choose another --host or --port."
        ) from None


def _introduce(
    listener: socket.socket, url: str | None, names: tuple[str, ...], token: str, runner_token_source: str
) -> None:
    address, port = listener.getsockname()[:2]
    local = address == "::1" or address.startswith("127.")
    if address in ("0.0.0.0", "::"):
        address = names[0] if names else "localhost"
    base = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    base = url.rstrip("/") if url else base
    locations.write_whole(notify.address_file(), base.encode())
    link = f"{base}/#{token}"
    # Sandboxed commands can read a file such as nohup.out.
    if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        path = f"{locations.state_folder('serve')}/link"
        locations.write_whole(path, f"{link}\n".encode())
        link = f"the link is in {path}"
    print(f"Approvals page: {link}")
    print(f"Webhook: {base}, with the token in {runner_token_source}", flush=True)
    if not local:
        say("this is plain HTTP: beyond a network that you trust, put a TLS proxy in front of it")
