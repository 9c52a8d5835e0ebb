"""bashlex's LALR parser, without the cost of importing bashlex.

The package builds its tables anew at each import, which takes ten Python starts. Here the tables come from
the cache, and so do the few classes of `bashlex/yacc.py` that use them. They are loaded privately, so another
user of bashlex in this process is not affected.
"""

import sys
from collections.abc import Callable
from types import CodeType, SimpleNamespace
from typing import Any

from corral.base import cache
from corral.base.errors import CorralError

Table = dict[int, dict[str, int]]

_ENGINE = ("YaccAccept", "YaccSymbol", "YaccProduction", "LRParser")


def parser(action_for: Callable[[str], Callable[[Any], None]], on_error: Callable[[Any], None]) -> Any:
    """bashlex's parser, calling `action_for(name)` at each reduction to the symbol `name`."""
    folder = _package_folder()
    key = cache.stamp([f"{folder}/parser.py", f"{folder}/yacc.py", __file__])
    code, action, goto, rules = cache.cached("bashlex", key, _build)
    engine: dict[str, Any] = {"__name__": __name__, "utils": SimpleNamespace(frozendict=dict)}
    exec(code, engine)
    actions = {name: action_for(name) for name in dict(rules)}
    productions = [SimpleNamespace(name=name, len=size, callable=actions[name]) for name, size in rules]
    return engine["LRParser"](
        SimpleNamespace(lr_action=action, lr_goto=goto, lr_productions=productions), on_error
    )


def _package_folder() -> str:
    """Found as `import` would find it, but not imported."""
    for finder in sys.meta_path:
        spec = finder.find_spec("bashlex", None)
        if spec is not None and spec.submodule_search_locations:
            return spec.submodule_search_locations[0]
    raise CorralError("cannot find the bashlex package", "Install corral again, with its dependencies.")


def _build() -> tuple[CodeType, Table, Table, list[tuple[str, int]]]:
    import ast
    import inspect

    from bashlex import yacc
    from bashlex.parser import yaccparser

    module = ast.parse(inspect.getsource(yacc))
    module.body = [node for node in module.body if getattr(node, "name", "") in _ENGINE]
    module.body += ast.parse(f"error_count = {yacc.error_count}").body
    rules = [(production.name, production.len) for production in yaccparser.productions]
    return compile(module, yacc.__file__, "exec"), dict(yaccparser.action), dict(yaccparser.goto), rules
