"""`corral keygen`, and opening an approver's key for the commands that sign."""

import getpass
import os

import click

from corral.approval import terminal
from corral.base.errors import CorralError
from corral.base.text import printable, say, short_path
from corral.store import files, keys

passphrase_file_option = click.option(
    "--passphrase-file", type=click.Path(), help="Read the key's passphrase from this file's first line."
)


@click.command("keygen")
@click.argument("name")
@click.option("--passphrase", "protect", is_flag=True, help="Ask for a passphrase to protect the key.")
@passphrase_file_option
def keygen_command(name: str, protect: bool, passphrase_file: str | None) -> None:
    """Make an Ed25519 key for an approver or for the log, and print its public half."""
    path = keys.path_of(name)
    exists = CorralError(
        f"the key {name} exists already, and is never replaced", f"Its public half is in {path}.pub."
    )
    if os.path.exists(path):
        raise exists
    passphrase = ""
    if protect or passphrase_file:
        passphrase = _passphrase(passphrase_file, "Passphrase: ")
        if not passphrase or (not passphrase_file and passphrase != _passphrase(None, "Once more: ")):
            raise CorralError("the passphrase is empty, or the two differ", "No key was made.")
    public = keys.create(name, passphrase)
    if public is None:
        raise exists
    print(f"{public} {name}", flush=True)
    say(f"made {short_path(path)}. To let it approve, add to a policy:\n  approvers:\n    {name}: {public}")


def open_key(name_or_path: str, passphrase_file: str | None) -> keys.PrivateKey:
    """A word without a slash names one of corral's own keys before a file in the current folder."""
    path = os.path.expanduser(name_or_path)
    if "/" not in path and (os.path.exists(own := keys.path_of(path)) or not os.path.exists(path)):
        path = own
    prompt = f"Passphrase for {printable(short_path(path))}: "
    return keys.load(path, lambda: _passphrase(passphrase_file, prompt))


def _passphrase(path: str | None, prompt: str) -> str:
    if path:
        return os.fsdecode(files.read(path, path).partition(b"\n")[0].rstrip(b"\r"))
    if not terminal.available():
        raise CorralError("a passphrase is needed, and there is no terminal", "Pass --passphrase-file.")
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise CorralError("no passphrase was given") from None
