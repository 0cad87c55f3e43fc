"""Which versions of files a kernel may still hold, told from the names that its cells bind and use."""

import ast
from collections.abc import Collection, Iterable
from contextlib import suppress

from carnet.store.record import Citation

Versions = dict[tuple[str, str | None], Citation]


class KernelMemory:
    """The last version read of each file always counts. An earlier one counts for a cell whose variables came from it.

    So running the cells again after a file has changed leaves nothing of the old version.
    """

    def __init__(self) -> None:
        self._latest: dict[str, Citation] = {}
        self._behind: dict[str, Versions] = {}
        self._used_by: dict[str, set[str]] = {}
        """The names that a function or a class will look up when it is called."""

    def has_read(self, path: str) -> bool:
        return path in self._latest

    def ran(self, source: str, read: Iterable[Citation], *, not_data: Collection[str], failed: bool) -> list[Citation]:
        """Take note of a cell and its inputs. Gives what earlier cells read that its results may come from too."""
        names, own = _Names(source), _by_version(read)
        self._used_by |= names.definitions
        behind: Versions = {}
        for name in self._reached_from(names.used):
            behind |= self._behind.get(name, {})
        self._latest |= {cited.path: cited for cited in own.values()}
        held = [cited for key, cited in (_by_version(self._latest.values()) | behind).items() if key not in own]
        behind |= own
        for name in names.bound | names.changed:
            if name not in not_data and name not in names.definitions:
                is_replaced = name in names.bound and not failed
                self._behind[name] = behind if is_replaced else self._behind.get(name, {}) | behind
        return [cited.model_copy(update={"how": "inferred"}) for cited in held]

    def _reached_from(self, names: set[str]) -> list[str]:
        reached = sorted(names)
        for name in reached:
            reached += sorted(self._used_by.get(name, set()).difference(reached))
        return reached


def _by_version(citations: Iterable[Citation]) -> Versions:
    return {(cited.path, cited.sha256): cited for cited in citations}


class _Names(ast.NodeVisitor):
    """Visits a cell in the order of evaluation, to tell the names that it takes from earlier cells."""

    def __init__(self, source: str) -> None:
        self.used: set[str] = set()
        self.bound: set[str] = set()
        self.changed: set[str] = set()
        """Perhaps in place, as by `rows.append(…)` or `table["a"] = …`."""
        self.definitions: dict[str, set[str]] = {}
        with suppress(SyntaxError, ValueError, RecursionError):
            self.visit(ast.parse(source))

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Store()):
                self.bound.add(name)
            case ast.Name(name) | ast.AugAssign(ast.Name(name)) if name not in self.bound:
                self.used.add(name)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                self.changed |= _root(node)
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                self.changed |= _root(owner)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                inner = _Names("")
                inner.bound = {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
                inner.generic_visit(node)
                self.definitions[node.name] = inner.used
                return
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp() | ast.Lambda():
                outer = set(self.bound)
                self.bound |= {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
                self._visit_parts(node)
                self.bound = outer
                return
        self._visit_parts(node)

    def _visit_parts(self, node: ast.AST) -> None:
        first = getattr(node, "generators", None) or [getattr(node, "iter", None) or getattr(node, "value", None)]
        for part in sorted(ast.iter_child_nodes(node), key=lambda part: part not in first):
            self.visit(part)


def _root(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
