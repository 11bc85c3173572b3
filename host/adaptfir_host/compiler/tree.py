"""The syntax trees that the passes work on, and what they all ask of them.

Beside Python's own nodes, a checked kernel has calls of the names below, which no source can spell.
"""

import ast
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, TypeVar

BOX = "<box>"  # (int): the same number as an object
CALL = "<call>"  # (object, objects...): a call of Python
GLOBAL = "<global>"  # ("name"): a builtin, or HOME
OFFSET = "<offset>"  # (pointer, items): a pointer further on
FENCE = "<fence>"  # (sums...): keeps one turn's work before the next turn's
HIDE = "<hide>"  # (local): LLVM is to forget where its value came from

# Comments that a node carries as marks, which its copies keep
RARELY = "# rarely"  # on an `if`: its body seldom runs
APART = "# apart"  # on an unrolled loop: no word that one walk stores is reached by another
KEEPS_SLOTS = "# keeps slots"  # on a loop: a word at a fixed index is reached in no other way
HALVES = "# 16-bit factors"  # on a product's operator

# Marks that loops.py leaves on what it makes of an unrolled loop
ABREAST = "abreast"  # on a loop whose moving pointers nothing reads afterwards
LONG_ROUNDS = "long rounds"  # on an innermost loop with 8 turns or more in a round
ODD_TURNS = "odd turns"  # on the `if` before a loop, which takes the turns that fill no round

HOME = "_home"  # the global through which compiled kernels reach the module that they came from
POINTER_BYTES = {"ptr8": 1, "ptr16": 2, "ptr32": 4}
CASTS = ("int", *POINTER_BYTES)
SMALL_LIMIT = 2**30  # a board's small integers, and so viper's literals, are within this
COMPOUND = (ast.FunctionDef, ast.If, ast.While, ast.For)  # the statements that have a body

_Tree = TypeVar("_Tree")
_UNCHANGING = (ast.expr_context, ast.operator, ast.cmpop)


def clone(tree: _Tree) -> _Tree:
    """A node, or a list or tuple of them. Many times as fast as copy.deepcopy."""
    copied: _Tree = _copied(tree)
    return copied


def marked(node: _Tree, mark: str, applies: bool = True) -> _Tree:
    if applies:
        vars(node)[mark] = True
    return node


def has_mark(node: ast.AST, mark: str) -> bool:
    return mark in vars(node)


def comment_marks(node: ast.AST) -> list[str]:
    return sorted(name for name in vars(node) if name.startswith("#"))


def marked_like(node: _Tree, source: ast.AST) -> _Tree:
    vars(node).update(dict.fromkeys(comment_marks(source), True))
    return node


def _copied(part: Any) -> Any:
    kind: Any = type(part)
    if kind is list or kind is tuple:
        return kind(map(_copied, part))
    if not isinstance(part, ast.AST) or isinstance(part, _UNCHANGING):
        return part
    node = kind.__new__(kind)
    fields = node.__dict__
    fields.update(part.__dict__)
    for name in part._fields:
        if name in fields:
            fields[name] = _copied(fields[name])
    return node


def wrapped(value: int) -> int:
    """As a signed 32-bit word."""
    return (value + 2**31) % 2**32 - 2**31


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(load(name), list(arguments), [])


def called_name(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def is_fence(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and called_name(statement.value) == FENCE


def pointer_move(statement: ast.stmt) -> tuple[str, int] | None:
    """The pointer that a statement moves on, and by how many items."""
    match statement:
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Name(callee), [ast.Name(old), ast.Constant(int(items))])
        ) if callee == OFFSET and old == name:
            return name, items
    return None


def pointer_moves(loop: ast.While) -> dict[str, int]:
    """The items by which a round moves each of its pointers."""
    return dict(filter(None, map(pointer_move, loop.body)))


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """In ast.walk's order, for each in turn, and several times as fast."""
    for root in nodes:
        found = [root]
        for node in found:
            for name in node._fields:
                child = getattr(node, name, None)
                if isinstance(child, ast.AST):
                    found.append(child)
                elif type(child) is list:
                    found += [item for item in child if isinstance(item, ast.AST)]
            yield node


def statements_in(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that `walk` would give, without the time that their expressions take."""
    for root in body:
        found = [root]
        for statement in found:
            if isinstance(statement, COMPOUND):
                found += statement.body + getattr(statement, "orelse", [])
            yield statement


def identifiers(trees: Iterable[ast.AST]) -> set[str]:
    return {
        getattr(node, field)
        for node in walk(trees)
        for field in ("id", "arg", "name")
        if hasattr(node, field)
    }


def assignments(body: Iterable[ast.stmt]) -> Counter[str]:
    """How often each name is assigned. A loop's variable counts twice, since it changes."""
    counts: Counter[str] = Counter()
    for statement in statements_in(body):
        match statement:
            case ast.Assign(targets):
                for target in targets:
                    parts = target.elts if isinstance(target, ast.Tuple) else [target]
                    for part in parts:
                        if isinstance(part, ast.Name):
                            counts[part.id] += 1
            case ast.AugAssign(ast.Name(name)) | ast.AnnAssign(ast.Name(name)):
                counts[name] += 1
            case ast.For(ast.Name(name)):
                counts[name] += 2
    return counts


def reads(nodes: Iterable[ast.AST]) -> Counter[str]:
    """How often each name is read."""
    names = (node for node in walk(nodes) if isinstance(node, ast.Name))
    return Counter(node.id for node in names if isinstance(node.ctx, ast.Load))


def jumps(body: list[ast.stmt], kind: type[ast.stmt]) -> bool:
    """Whether a loop's body has a `break` or `continue` of that loop's own."""
    for statement in body:
        match statement:
            case ast.If(_, yes, no) if jumps(yes + no, kind):
                return True
            case ast.While(orelse=after) | ast.For(orelse=after) if jumps(after, kind):
                return True
            case _ if isinstance(statement, kind):
                return True
    return False


def falls_through(body: list[ast.stmt]) -> bool:
    """Whether what follows these statements can be reached."""
    for statement in body:
        match statement:
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return False
            case ast.If(_, yes, no) if not (falls_through(yes) or falls_through(no)):
                return False
            case ast.While(body=inside) | ast.For(body=inside) if jumps(inside, ast.Break):
                continue
            case ast.While(ast.Constant(forever)) if forever:
                return False
            case ast.While(orelse=after) | ast.For(orelse=after) if not falls_through(after):
                return False
    return True


def parameter_names(function: ast.FunctionDef) -> list[str]:
    return [parameter.arg for parameter in function.args.args]


def parameter_types(function: ast.FunctionDef) -> list[str]:
    return [ast.unparse(a.annotation) if a.annotation else "object" for a in function.args.args]


def return_type(function: ast.FunctionDef) -> str:
    return ast.unparse(function.returns) if function.returns else "object"


def type_of(value: ast.expr, types: dict[str, str]) -> str:
    """ "int", "object" or a kind of pointer, given the types of the locals."""
    match value:
        case ast.Name(name):
            return types.get(name, "int")
        case ast.Call(ast.Name(name), [pointer, _]) if name == OFFSET:
            return type_of(pointer, types)
        case ast.Call(ast.Name(cast)) if cast in CASTS:
            return cast
        case ast.Call() | ast.Attribute() | ast.Constant(str() | None):
            return "object"
    return "int"


def local_types(function: ast.FunctionDef) -> dict[str, str]:
    """The type of each local that is not an int."""
    declared = zip(parameter_names(function), parameter_types(function), strict=True)
    types = {name: kind for name, kind in declared if kind != "int"}
    stores = [node for node in statements_in([function]) if isinstance(node, ast.Assign)]
    known = -1
    while known < len(types):
        known = len(types)
        for store in stores:
            kind = type_of(store.value, types)
            if isinstance(store.targets[0], ast.Name) and kind != "int":
                types[store.targets[0].id] = kind
    return types


def calls_out(node: ast.AST) -> bool:
    """Whether an expression runs other code, which may change what its neighbours read."""
    return any(
        isinstance(part, ast.Attribute) or called_name(part) not in ("", BOX, OFFSET, *CASTS)
        for part in walk([node])
    )


class Transformer:
    """As ast.NodeTransformer, and twice as fast. Operators and contexts are not visited."""

    _visitors: ClassVar[dict[type, Callable[[Any, Any], Any]]] = {}

    def __init_subclass__(cls) -> None:
        names = (name for name in dir(cls) if name.startswith("visit_"))
        cls._visitors = {getattr(ast, n.removeprefix("visit_")): getattr(cls, n) for n in names}

    def visit(self, node: ast.AST) -> Any:
        visitor = self._visitors.get(type(node))
        return visitor(self, node) if visitor else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """In a list, a visitor may give several nodes for one, or None."""
        for name in node._fields:
            child = getattr(node, name, None)
            if type(child) is list:
                items = []
                for item in child:
                    new = self.visit(item) if isinstance(item, ast.AST) else item
                    if type(new) is list:
                        items += new
                    elif new is not None or item is None:
                        items.append(new)
                child[:] = items
            elif name != "ctx" and name != "op" and isinstance(child, ast.AST):
                setattr(node, name, self.visit(child))
        return node


class Substitute(Transformer):
    """Puts expressions in the place of locals."""

    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if (value := self.values.get(node.id)) is None:
            return node
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else clone(value)


class Names:
    """Hands out names that nothing in the given trees uses, and that are not `taken`."""

    def __init__(self, trees: Iterable[ast.AST] = (), taken: Iterable[str] = ()) -> None:
        self._taken = identifiers(trees).union(taken)
        self._serial = itertools.count()

    def fresh(self, stem: str) -> str:
        while (name := f"{stem}_{next(self._serial)}") in self._taken:
            pass
        self._taken.add(name)
        return name
