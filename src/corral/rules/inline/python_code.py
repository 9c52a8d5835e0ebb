"""Read Python with `ast`: follow its strings, paths and imports to the calls that change something."""

import ast
import warnings
from collections.abc import Sequence

from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.inline import acts, python_library, scripts
from corral.rules.inline.acts import Acts
from corral.rules.inline.python_values import (
    CONTENT,
    Arguments,
    Method,
    Name,
    Path,
    Table,
    Value,
    filled,
    joined,
    members,
    sliced,
    text_of,
)
from corral.rules.supplied import DOWNLOADED
from corral.shell.limits import MAX_BYTES, LimitError

_MAX_TURNS = 200
_MAX_CALLS = 8
_MUTATING = ("append", "extend", "insert", "pop", "remove", "add", "update", "setdefault")
# The key of arguments that come spread out, with `*` or `**`, and so may fill any parameter.
_SPREAD = str(None)
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def effects(code: str, call: Call, argv: Sequence[str]) -> list[Effect]:
    reader = _Reader(Acts(call), argv)
    try:
        reader.run(acts.with_holes(code))
        reader.call_unused()
    except (RecursionError, MemoryError):
        raise LimitError("shell.too-complex") from None
    return reader.acts.effects


def _parameters(spec: ast.arguments, given: Arguments | None) -> dict[str, Value]:
    positional = [each.arg for each in spec.posonlyargs + spec.args]
    others = [each.arg for each in (*spec.kwonlyargs, spec.vararg, spec.kwarg) if each]
    values: dict[str, Value] = dict.fromkeys(positional + others)
    if given is None:
        return values
    if _SPREAD not in given.named:
        for name, default in zip(positional[::-1], spec.defaults[::-1], strict=False):
            if isinstance(default, ast.Constant) and isinstance(default.value, str):
                values[name] = acts.literal(default.value)
    if spec.vararg:
        values[spec.vararg.arg] = given.listed[len(positional) :]
    values.update(zip(positional, given.listed, strict=False))
    return values | {name: value for name, value in given.named.items() if name in values}


class _Reader:
    """One pass in order of execution, with one namespace. Both sides of each branch are read.

    A method named for a class of `ast`, in lower case, reads that kind of node.
    """

    def __init__(self, done: Acts, argv: Sequence[str]) -> None:
        self.acts = done
        self._argv = list(argv)
        self._names: dict[str, Value] = {}
        self._opened_modules = ["builtins"]
        self._unused: dict[Function, None] = {}
        self._running: list[Function] = []
        self._returned: list[Value] = []
        self._loops = 0

    def run(self, code: str) -> Value:
        self.acts.budget.spend(3 * len(code))
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code.lstrip(" \t").encode(errors="replace"))
        except (SyntaxError, ValueError):
            # It may suit another version of Python, so its calls are still looked for.
            self.acts.effects += scripts.effects("python", code, self.acts.call, self._argv)
            return None
        return [None, *map(self.value, tree.body)][-1]

    def call_unused(self) -> None:
        """A function that is not seen to be called may be a callback, a method or a test."""
        while self._unused:
            self._enter(next(iter(self._unused)), None)

    def value(self, node: ast.AST | None) -> Value:
        """Read a statement or an expression. None stands for any value."""
        if node is None:
            return None
        self.acts.budget.spend(2)
        read = getattr(self, f"_{type(node).__name__.lower()}", self._children)
        result: Value = read(node)
        return None if isinstance(result, str | list) and len(result) > MAX_BYTES // 10 else result

    def _children(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self.value(child)

    def _block(self, statements: Sequence[ast.AST]) -> None:
        for statement in statements:
            self.value(statement)

    def _bind(self, target: ast.AST, value: Value) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = value
        elif isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
            self._names[f"{target.value.id}.{target.attr}"] = value
        elif isinstance(target, ast.Tuple | ast.List):
            values = value if isinstance(value, list) and len(value) == len(target.elts) else None
            for at, each in enumerate(target.elts):
                self._bind(each, values[at] if values else None)
        elif isinstance(target, ast.Subscript | ast.Starred):
            self.value(target)
            self._bind(target.value, None)

    def _forget_changes(self, before: dict[str, Value]) -> None:
        """After code that may not have run, a name that it changed may have either value."""
        self.acts.budget.spend(len(before) // 5)
        for name, value in before.items():
            if self._names.get(name) != value and not isinstance(value, Name):
                self._names[name] = None

    # Statements

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._names[alias.asname or top] = Name(alias.name if alias.asname else top)

    def _importfrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            self._names[alias.asname or alias.name] = Name(f"{node.module}.{alias.name}")
            if alias.name == "*":
                self._opened_modules.insert(0, str(node.module))

    def _expr(self, node: ast.Expr | ast.Await) -> Value:
        return self.value(node.value)

    _await = _expr

    def _assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self._bind(target, value)

    def _namedexpr(self, node: ast.NamedExpr | ast.AnnAssign) -> Value:
        value = self.value(node.value)
        self._bind(node.target, value)
        return value

    _annassign = _namedexpr

    def _augassign(self, node: ast.AugAssign) -> None:
        self._bind(node.target, self._binop(ast.BinOp(node.target, node.op, node.value)))

    def _withitem(self, node: ast.withitem) -> None:
        value = self.value(node.context_expr)
        if node.optional_vars:
            self._bind(node.optional_vars, value)

    def _branches(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self._maybe([child])

    _match = _branches

    def _maybe(self, statements: Sequence[ast.AST]) -> None:
        before = dict(self._names)
        self._block(statements)
        self._forget_changes(before)

    def _if(self, node: ast.If) -> None:
        answer = self._answer(node.test)
        self._maybe(node.body if answer is not False else ())
        self._maybe(node.orelse if answer is not True else ())

    def _answer(self, test: ast.expr) -> bool | None:
        """Only tests such as `name.endswith(".tmp")` are decided: they pick the files that a loop means."""
        value = self.value(test)
        return value if isinstance(value, bool) and isinstance(test, ast.Call | ast.Compare) else None

    def _compare(self, node: ast.Compare) -> bool | None:
        left, right, *more = map(self.value, (node.left, *node.comparators))
        if isinstance(left, str) and isinstance(right, str) and known(left + right) and not more:
            return {ast.Eq: left == right, ast.NotEq: left != right}.get(type(node.ops[0]))
        return None

    def _classdef(self, node: ast.ClassDef) -> None:
        outer = dict(self._names)
        self.acts.budget.spend(len(outer) // 5)
        self._children(node)
        self._names = outer

    def _excepthandler(self, node: ast.ExceptHandler) -> None:
        self._maybe(node.body)

    def _while(self, node: ast.While) -> None:
        self._loops += 1
        self._repeatedly([node.test, *node.body])
        self._loops -= 1
        self._maybe(node.orelse)

    def _repeatedly(self, statements: Sequence[ast.AST]) -> None:
        for statement in statements:
            for part in ast.walk(statement):
                self.acts.budget.spend(1)
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id in self._names:
                    self._names[part.id] = None
        self._maybe(statements)

    def _turns(self, source: ast.expr) -> list[Value] | None:
        values = members(self.value(source))
        return values if values and len(values) <= _MAX_TURNS and not self.acts.budget.low else None

    def _for(self, node: ast.For | ast.AsyncFor) -> None:
        values = self._turns(node.iter)
        for value in values or ():
            self._bind(node.target, value)
            self._block(node.body)
        if values is None:
            self._bind(node.target, None)
            self._repeatedly(node.body)
        self._maybe(node.orelse)

    _asyncfor = _for

    def _listcomp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
        def items(generators: list[ast.comprehension]) -> list[Value]:
            if not generators:
                return [self.value(node.elt)]
            found = []
            for value in self._turns(generators[0].iter) or [None]:
                self._bind(generators[0].target, value)
                if False not in list(map(self._answer, generators[0].ifs)):
                    found += items(generators[1:])
            return found

        return items(node.generators)

    _setcomp = _generatorexp = _listcomp

    def _dictcomp(self, node: ast.DictComp) -> None:
        self._listcomp(ast.ListComp(ast.Tuple([node.key, node.value]), node.generators))

    def _functiondef(self, node: Function) -> Value:
        self._block([*getattr(node, "decorator_list", ()), *node.args.defaults])
        self._unused[node] = None
        if not isinstance(node, ast.Lambda):
            self._names[node.name] = node
        return node

    _asyncfunctiondef = _lambda = _functiondef

    def _return(self, node: ast.Return) -> None:
        self._returned.append(self.value(node.value))

    def _enter(self, function: Function, given: Arguments | None) -> Value:
        """`given` is None where the arguments cannot be told."""
        self._unused.pop(function, None)
        if self._running.count(function) > 1:
            return None
        if function in self._running or len(self._running) > _MAX_CALLS or self.acts.budget.low:
            given = None
        outer, returned = dict(self._names), self._returned
        self._returned = []
        self._names.update(_parameters(function.args, given))
        self._running.append(function)
        self._block([ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body)
        self._running.pop()
        self.acts.budget.spend(len(self._names) // 3)
        # Attributes outlive the call, and so do names that are declared global.
        body = function.body if isinstance(function.body, list) else []
        shared = {name for each in body if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}
        self._names = outer | {
            name: value for name, value in self._names.items() if "." in name or name in shared
        }
        results, self._returned = self._returned, returned
        return results[0] if len(results) == 1 else None

    # Expressions

    def _constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, bytes):
            return acts.literal(node.value.decode(errors="surrogateescape"))
        if isinstance(node.value, str):
            return acts.literal(node.value)
        return node.value if isinstance(node.value, int) else None

    def _joinedstr(self, node: ast.JoinedStr) -> str:
        return "".join(text_of(self.value(part)) for part in node.values)

    def _formattedvalue(self, node: ast.FormattedValue) -> Value:
        value = self.value(node.value)
        self.value(node.format_spec)
        return value if node.conversion == -1 and not node.format_spec else None

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> list[Value]:
        return self._spread(node.elts)

    _tuple = _set = _list

    def _dict(self, node: ast.Dict) -> Value:
        table = Table(list(map(self.value, node.keys)), list(map(self.value, node.values)))
        return None if None in node.keys else table

    def _spread(self, nodes: list[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            value = self.value(node.value if isinstance(node, ast.Starred) else node)
            values += value if isinstance(node, ast.Starred) and isinstance(value, list) else [value]
        return values

    def _unaryop(self, node: ast.UnaryOp) -> Value:
        value = self.value(node.operand)
        return -value if isinstance(node.op, ast.USub) and isinstance(value, int) else None

    def _name(self, node: ast.Name) -> Value:
        if node.id in self._names:
            return self._names[node.id]
        dotted = (f"{module}.{node.id}" for module in self._opened_modules)
        # A module may have been imported out of sight.
        return Name(next((name for name in dotted if python_library.knows(name)), node.id))

    def _attribute(self, node: ast.Attribute) -> Value:
        if isinstance(node.value, ast.Name) and f"{node.value.id}.{node.attr}" in self._names:
            return self._names[f"{node.value.id}.{node.attr}"]
        member = python_library.attribute(self.value(node.value), node.attr)
        return list(self._argv) if member == Name("sys.argv") else member

    def _subscript(self, node: ast.Subscript) -> Value:
        value = self.value(node.value)
        if isinstance(node.slice, ast.Slice):
            given = (node.slice.lower, node.slice.upper, node.slice.step)
            bounds = [self.value(each) for each in given]
            exact = all(
                part is None or isinstance(bound, int) for part, bound in zip(given, bounds, strict=True)
            )
            return sliced(value, slice(*bounds)) if exact else None
        return python_library.item(value, self.value(node.slice), self.acts)

    def _binop(self, node: ast.BinOp) -> Value:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(node.op, ast.Div) and (isinstance(left, Path) or isinstance(right, Path | str)):
            return Path(joined([left, right]))
        if isinstance(node.op, ast.Add) and (isinstance(left, list) or isinstance(right, list)):
            return [each for side in (left, right) for each in (side if isinstance(side, list) else [None])]
        if isinstance(node.op, ast.Add) and (isinstance(left, str) or isinstance(right, str)):
            return text_of(left) + text_of(right)
        if isinstance(node.op, ast.BitOr) and isinstance(left, int) and isinstance(right, int):
            return left | right
        if isinstance(node.op, ast.Mod) and isinstance(left, str):
            return filled(left, r"%[sd]", right if isinstance(right, list) else [right])
        return None

    def _call(self, node: ast.Call) -> Value:
        function = self.value(node.func)
        given = Arguments(
            self._spread(node.args), {str(each.arg): self.value(each.value) for each in node.keywords}
        )
        if any(isinstance(each, ast.Starred) for each in node.args):
            given.named[_SPREAD] = None
        if isinstance(function, Method) and function.name in _MUTATING:
            self._grow(node.func, function, given)
        return self._apply(function, given)

    def _grow(self, member: ast.expr, method: Method, given: Arguments) -> None:
        if isinstance(member, ast.Attribute) and isinstance(method.owner, Table):
            self._bind(member.value, None)
        elif isinstance(member, ast.Attribute) and isinstance(method.owner, list):
            added = {"extend": given.get(0), "append": [given.get(0)], "add": [given.get(0)]}.get(method.name)
            self._bind(member.value, method.owner + (added if isinstance(added, list) else [None]))

    def _apply(self, function: Value, given: Arguments) -> Value:
        if isinstance(function, Function):
            return self._enter(function, given)
        name = function.dotted.removeprefix("builtins.") if isinstance(function, Name) else ""
        if name == "map" or (isinstance(function, Method) and function.name == "map"):
            values = given.get(1)
            each = values if isinstance(values, list) and len(values) <= _MAX_TURNS else [None]
            return [self._apply(given.get(0), Arguments([value], {})) for value in each]
        if name in ("exec", "eval"):
            return self._execute(given.get(0), doubts=name == "exec")
        if name == "os.fork" and self._loops:
            self.acts.report("shell.fork-bomb")
        return python_library.call(function, given, self.acts)

    def _execute(self, code: Value, *, doubts: bool) -> Value:
        if code == DOWNLOADED:
            self.acts.report("shell.download")
        elif doubts and code != CONTENT and not isinstance(code, str):
            self.acts.report("shell.unknown-program")
        elif isinstance(code, str):
            outer = self.acts.call.depth
            self.acts.descend()
            result = self.run(acts.with_holes(code))
            self.acts.call = self.acts.call._replace(depth=outer)
            return result
        return None
