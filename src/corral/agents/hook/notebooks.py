"""What a `NotebookEdit` call makes of its notebook."""

import json
from typing import Any


def edited(arguments: dict[str, Any], before: bytes) -> list[bytes]:
    """As Claude Code writes it, and as Jupyter would. Empty if the call does not fit the notebook."""
    try:
        source = arguments.get("new_source", "")
        return [
            _edited(arguments, before, source),
            _edited(arguments, before, source.splitlines(True)) + b"\n",
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _edited(arguments: dict[str, Any], before: bytes, source: str | list[str]) -> bytes:
    notebook = json.loads(before)
    cells, mode, kind = notebook["cells"], arguments.get("edit_mode") or "replace", arguments.get("cell_type")
    name, ids = arguments.get("cell_id"), [cell.get("id") for cell in cells]
    at = (ids.index(name) if name in ids else int(name.removeprefix("cell-"))) if name else 0
    unrun: dict[str, object] = {"execution_count": None, "outputs": []}
    if mode == "delete":
        del cells[at]
    elif mode == "insert":
        # The client draws the id at random.
        has_ids = (notebook.get("nbformat", 0), notebook.get("nbformat_minor", 0)) >= (4, 5)
        cell = {"cell_type": kind or "code", **({"id": "new"} if has_ids else {}), "source": source}
        cells.insert(at + bool(name), cell | {"metadata": {}} | ({} if kind == "markdown" else unrun))
    else:
        cell = cells[at]
        cell |= {"source": source, "cell_type": kind or cell["cell_type"], **unrun}
        if cell["cell_type"] != "code":
            del cell["execution_count"], cell["outputs"]
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode()
