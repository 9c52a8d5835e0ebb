"""A project's corral.yaml comes with its repository, so it may loosen nothing until a person trusts it."""

from corral.base import locations
from corral.base.errors import CorralError
from corral.policy.layer import Layer


def is_trusted(layer: Layer) -> bool:
    try:
        with open(f"{locations.state_dir()}/trust/{locations.workspace_key(layer.path)}", "rb") as file:
            return file.read() == _record(layer)
    except OSError:
        return False


def trust(layer: Layer) -> None:
    path = f"{locations.state_folder('trust')}/{locations.workspace_key(layer.path)}"
    try:
        locations.write_whole(path, _record(layer))
    except OSError as error:
        raise CorralError(
            f"cannot write {path}: {error.strerror}", "Run this outside the sandbox, as the folder's owner."
        ) from None


def _record(layer: Layer) -> bytes:
    return f"{locations.sha256(layer.data)}  {layer.path}\n".encode(errors="surrogateescape")
