"""A client's JSON settings file: read strictly, written whole and in the style that it had."""

import json
import os
import stat
from typing import Any, NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path, size

Json = dict[str, Any]

_LARGEST = 4_000_000
_BOM = "\ufeff"


class Settings(NamedTuple):
    path: str
    # None if there is no such file.
    text: str | None

    def parse(self) -> Json:
        """A fresh copy of its content, in which `env` and `hooks` have the shape that clients take."""
        text = (self.text or "").removeprefix(_BOM)
        try:
            content = json.loads(text) if text.strip() else {}
        except json.JSONDecodeError as error:
            raise self.error(
                f"{error.msg.removesuffix(' at')}; JSON has no comments or trailing commas", error.lineno
            ) from None
        except (RecursionError, ValueError):
            raise self.error("it is too deeply nested, or holds too long a number") from None
        if not isinstance(content, dict):
            raise self.error("it is not a JSON object")
        for key in ("env", "hooks"):
            if not isinstance(content.get(key, {}), dict):
                raise self.error(f"`{key}` is not an object")
        return content

    def error(self, problem: str, line: int = 0) -> CorralError:
        place = short_path(self.path) + (f":{line}" if line else "")
        return CorralError(f"{place}: {problem}", "Mend the file; corral has left it as it is.")

    def with_content(self, content: Json) -> "Settings":
        """This file with other content, and its own indentation, line ends and byte order mark."""
        old = self.text or ""
        indents = (line[: -len(line.lstrip())] for line in old.splitlines() if line.lstrip().startswith('"'))
        text = json.dumps(content, indent=next(filter(None, indents), "  "), ensure_ascii=False) + "\n"
        if "\r\n" in old:
            text = text.replace("\n", "\r\n")
        return self._replace(text=_BOM * old.startswith(_BOM) + text)

    def save(self) -> None:
        # Through a symlink, which is how people keep their dotfiles in a repository.
        path = os.path.realpath(self.path)
        try:
            if self.text is None:
                os.unlink(path)
                return
            os.makedirs(os.path.dirname(path), exist_ok=True)
            mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else 0o644
            locations.write_whole(path, self.text.encode(errors="backslashreplace"), mode)
        except OSError as error:
            raise CorralError(
                f"cannot write {short_path(self.path)}: {error.strerror}",
                "Run this yourself, outside corral's sandbox, as the file's owner.",
            ) from None


def load(path: str) -> Settings:
    unread = Settings(path, None)
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST + 1)
    except FileNotFoundError:
        return unread
    except OSError as error:
        raise unread.error(error.strerror or "it cannot be read") from None
    if len(data) > _LARGEST:
        raise unread.error(f"it is larger than {size(_LARGEST)}")
    if b"\0" in data:
        raise unread.error("it is not UTF-8; save it as that")
    try:
        return Settings(path, data.decode())
    except UnicodeDecodeError as error:
        raise unread.error(
            "it is not UTF-8; save it as that", data.count(b"\n", 0, error.start) + 1
        ) from None
