"""Checks a kernel against the subset, and rewrites it in the fewer forms that the passes know.

Afterwards every value has one type and every conversion is spelled out; a local is assigned before
it is read; assignments are single and plain; and no statement is out of reach.
"""

import ast
import copy
from collections.abc import Iterable

from .source import OPERATIONS, Kernel, Module, SubsetError, constant_value
from .tree import (
    BOX,
    CALL,
    CASTS,
    GLOBAL,
    HOME,
    POINTER_BYTES,
    SMALL_LIMIT,
    Names,
    assign,
    assignments,
    call,
    called_name,
    calls_out,
    clone,
    falls_through,
    jumps,
    load,
    marked_like,
    parameter_names,
    parameter_types,
    reads,
    return_type,
    wrapped,
)

_BUILTINS = (
    *("abs", "len", "max", "min", "print"),
    *("IndexError", "RuntimeError", "TypeError", "ValueError", "ZeroDivisionError"),
)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_TYPES = (*CASTS, "object")
_INTEGERS = ("int", "uint")
_LONGEST_TEXT = 200  # bytes; native code keeps a text as one of the runtime's names
_REGISTER_LOCALS = 3

Typed = tuple[ast.expr, str]  # with one of _TYPES, or "bool" or "uint", which are ints afterwards


def checked(module: Module, kernel: Kernel, globals_at_home: set[str]) -> ast.FunctionDef:
    """A kernel may read the globals that are named, through HOME."""
    try:
        return _Checker(module, kernel, globals_at_home).function()
    except RecursionError:
        raise SubsetError(f"{module.path}:{kernel.node.lineno}: it is nested too deeply") from None


def _signed_order(value: ast.expr, kind: str) -> ast.expr:
    """With its top bit turned, a uint compares as an int does."""
    return ast.BinOp(value, ast.BitXor(), ast.Constant(-(2**31))) if kind == "uint" else value


class _Checker:
    def __init__(self, module: Module, kernel: Kernel, globals_at_home: set[str]) -> None:
        self._module = module
        self._node = kernel.node
        self._constants = kernel.constants
        self._globals = globals_at_home
        self._names = Names(taken=module.identifiers)
        parameters = parameter_names(kernel.node)
        self._types = dict(zip(parameters, parameter_types(kernel.node), strict=True))
        self._locals = {*parameters, *assignments(kernel.node.body)}
        self._assigned = set(parameters)  # on every way to this point
        self._assigned_at_breaks: list[list[set[str]]] = []

    def _refusal(self, node: ast.AST, reason: str) -> SubsetError:
        return SubsetError.at(self._module.path, node, reason)

    def function(self) -> ast.FunctionDef:
        node, signature = self._node, self._node.args
        extras = signature.posonlyargs, signature.kwonlyargs, signature.vararg, signature.kwarg
        if any(extras) or signature.defaults:
            raise self._refusal(node, "parameters are positional, and have no defaults")
        if not {*self._types.values(), return_type(node)} <= set(_TYPES):
            raise self._refusal(node, f"the types are {', '.join(_TYPES)}")
        if taken := self._locals & {*self._constants, *CASTS, "uint", "range", HOME}:
            raise self._refusal(node, f"a local cannot be called {taken.pop()}")
        body = self._block(node.body[1:] if ast.get_docstring(node) is not None else node.body)
        if falls_through(body):
            body += self._located(node.body[-1], self._return(node, None))
        result = copy.copy(node)
        result.args, result.body, result.decorator_list = clone(signature), body, []
        return result

    # Statements

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in body:
            result += self._located(statement, self._statement(statement))
            if not falls_through(result[-1:]):
                self._assigned = set(self._locals)  # nothing goes on from here
                break
        return result

    @staticmethod
    def _located(source: ast.stmt, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.copy_location(statement, source) for statement in statements]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if (
                2 <= len(targets) == len(values) <= 3
            ):
                parked = [self._parked(self._value(value)) for value in values]
                stores = [self._store(t, v) for t, (_, v) in zip(targets, parked, strict=True)]
                return [*(statement for statement, _ in parked), *stores]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return [self._store(target, self._value(value))]
            case ast.Assign(targets, value):
                statement, typed = self._parked(self._value(value))
                return [statement, *(self._store(t, clone(typed)) for t in targets)]
            case ast.AugAssign():
                return self._augmented(node)
            case ast.Expr(ast.Call() as value):
                return [ast.Expr(self._value(value)[0])]
            case ast.If(test, body, orelse):
                condition, before = self._condition(test), set(self._assigned)
                yes = self._block(body)
                after_yes, self._assigned = self._assigned, before
                no = self._block(orelse)
                self._assigned &= after_yes
                return [marked_like(ast.If(condition, yes, no), node)]
            case ast.While(test):
                condition = self._condition(test)
                endless = isinstance(condition, ast.Constant) and bool(condition.value)
                return [ast.While(condition, *self._loop(node, endless))]
            case ast.For():
                return self._for(node)
            case ast.Break() | ast.Continue() if self._assigned_at_breaks:
                if isinstance(node, ast.Break):
                    self._assigned_at_breaks[-1].append(set(self._assigned))
                return [copy.copy(node)]
            case ast.Return(result):
                return self._return(node, result)
            case ast.Raise(ast.expr() as error, None):
                return [ast.Raise(self._as("object", error), None)]
            case ast.Pass():
                return []
        raise self._refusal(node, "kernels have no such statement")

    def _parked(self, typed: Typed) -> tuple[ast.stmt, Typed]:
        name = self._names.fresh("value")
        return assign(name, typed[0]), (load(name), typed[1])

    def _store(self, target: ast.expr, typed: Typed) -> ast.stmt:
        value, kind = typed
        match target:
            case ast.Name(name):
                if self._types.setdefault(name, kind) != kind:
                    raise self._refusal(target, f"it holds {self._types[name]}, not {kind}")
                self._assigned.add(name)
                return assign(name, value)
            case ast.Subscript():
                place: ast.expr = self._item(target, ast.Store())
                if kind not in (*_INTEGERS, "bool"):
                    raise self._refusal(target, "a pointer stores an int; convert with int()")
            case ast.Attribute(owner, name) if kind in ("int", "object"):
                place = ast.Attribute(self._as("object", owner), name, ast.Store())
                value = call(BOX, value) if kind == "int" else value
            case _:
                raise self._refusal(target, f"a {kind} cannot be assigned to it")
        return ast.Assign([place], value, lineno=0)

    def _augmented(self, node: ast.AugAssign) -> list[ast.stmt]:
        target = node.target
        if isinstance(target, ast.Attribute):
            raise self._refusal(node, "an attribute is an object; read it with int() first")
        operation = ast.copy_location(ast.BinOp(target, node.op, node.value), node)
        value, kind = self._arithmetic(operation)
        if not (isinstance(target, ast.Subscript) and calls_out(value)):
            return [self._store(target, (value, kind))]
        assert isinstance(value, ast.BinOp) and isinstance(value.left, ast.Subscript)
        statement, (value.left.slice, _) = self._parked((value.left.slice, "int"))  # once only
        place = ast.Subscript(*clone((value.left.value, value.left.slice)), ast.Store())
        return [statement, ast.Assign([place], value, lineno=0)]

    def _loop(
        self, node: ast.While | ast.For, endless: bool = False, counter: Iterable[str] = ()
    ) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """The body, and what stands under `else`."""
        before = set(self._assigned)
        self._assigned.update(counter)
        self._assigned_at_breaks.append([])
        body = self._block(node.body)
        at_breaks = self._assigned_at_breaks.pop()
        self._assigned = set(self._locals) if endless else before
        orelse = [] if endless else self._block(node.orelse)
        self._assigned.intersection_update(*at_breaks)
        return body, orelse

    def _for(self, node: ast.For) -> list[ast.stmt]:
        match node:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [_, *_] as given, [])) if (
                len(given) <= 3 and self._types.setdefault(name, "int") == "int"
            ):
                bounds = [self._as("int", bound) for bound in given]
            case _:
                raise self._refusal(node, "`for` counts an int over a range")
        start, stop = [ast.Constant(0), *bounds[:2]][-2:]
        step = bounds[2] if len(bounds) == 3 else ast.Constant(1)
        if not (isinstance(step, ast.Constant) and step.value):
            raise self._refusal(node, "a range's step is a constant, and not 0")
        before: list[ast.stmt] = []
        if not isinstance(start, ast.Constant) and (calls_out(start) or calls_out(stop)):
            parked, (stop, _) = self._parked((stop, "int"))  # viper works out the end first
            before.append(parked)
        if node.type_comment:
            self._check_unrolled(node, name, len(bounds))
        body, orelse = self._loop(node, counter=[name])
        counted = call("range", start, stop, step)
        counter = ast.Name(name, ast.Store())
        loop = ast.For(counter, counted, body, orelse, node.type_comment)
        return [*before, marked_like(loop, node)]

    def _check_unrolled(self, node: ast.For, counter: str, bound_count: int) -> None:
        leaves = jumps(node.body, ast.Break) or jumps(node.body, ast.Continue) or node.orelse
        if node.type_comment not in ("1", "2", "4", "8", "16") or bound_count > 1 or leaves:
            raise self._refusal(
                node, "`# unroll` takes a power of two up to 16, and a loop over all of range(n)"
            )
        if counter in reads([node.iter]) or counter in assignments(node.body):
            raise self._refusal(node, "an unrolled loop's variable must only count")

    def _return(self, node: ast.stmt, value: ast.expr | None) -> list[ast.stmt]:
        kind = return_type(self._node)
        if value is not None and not (isinstance(value, ast.Constant) and value.value is None):
            return [ast.Return(self._as(kind, value))]
        if kind in POINTER_BYTES:
            raise self._refusal(node, f"it must return a {kind}")
        return [ast.Return(ast.Constant(0 if kind == "int" else None))]

    # Expressions

    def _as(self, wanted: str, node: ast.expr) -> ast.expr:
        value, kind = self._value(node)
        if kind != wanted:
            advice = f"; convert it with {wanted}()" if kind in ("object", "bool", "uint") else ""
            raise self._refusal(node, f"it is of type {kind}, where {wanted} is needed{advice}")
        return value

    def _value(self, node: ast.expr) -> Typed:
        if (number := constant_value(node, self._constants)) is not None:
            if not -SMALL_LIMIT <= number < SMALL_LIMIT:
                raise self._refusal(node, "a board takes a number this large only inside int()")
            literal = ast.Constant(number)
            literal.spelling = ast.unparse(node)  # type: ignore[attr-defined]
            return literal, "int"
        match node:
            case ast.Constant(bool(truth)):
                return ast.Constant(int(truth)), "bool"
            case ast.Constant(str(text)) if text.isascii() and len(text) <= _LONGEST_TEXT:
                return ast.Constant(text), "object"
            case ast.Name():
                return self._name(node)
            case ast.Attribute(owner, name):
                return ast.Attribute(self._as("object", owner), name, ast.Load()), "object"
            case ast.Subscript():
                return self._item(node, ast.Load()), "int"
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(ast.USub() | ast.Invert()):
                return self._negated(node), "int"
            case ast.Compare(_, [_]):
                return call("int", self._condition(node)), "bool"
            case ast.IfExp(test, yes, no):
                choices = self._as("int", yes), self._as("int", no)
                return ast.IfExp(self._condition(test), *choices), "int"
            case ast.Call(ast.Name(cast), [argument], []) if cast in CASTS:
                return self._cast(cast, argument), cast
            case ast.Call(ast.Name("uint"), [argument], []):
                return self._cast("int", argument), "uint"
            case ast.Call(_, _, []):
                return self._call(node)
        raise self._refusal(node, "kernels have no such value")

    def _name(self, node: ast.Name) -> Typed:
        if node.id in self._locals:
            if node.id not in self._assigned or node.id not in self._types:
                raise self._refusal(node, "it may not have been assigned yet")
            return load(node.id), self._types[node.id]
        if node.id in self._globals:
            return ast.Attribute(call(GLOBAL, ast.Constant(HOME)), node.id, ast.Load()), "object"
        if node.id in _BUILTINS:
            return call(GLOBAL, ast.Constant(node.id)), "object"
        raise self._refusal(node, "it is not a local, a constant, or a global of this file")

    def _item(self, node: ast.Subscript, context: ast.expr_context) -> ast.Subscript:
        pointer, kind = self._value(node.value)
        if kind not in POINTER_BYTES:
            raise self._refusal(node, "only a ptr8, ptr16 or ptr32 can be indexed")
        index = self._as("int", node.slice)
        if isinstance(index, ast.Constant) and isinstance(index.value, int) and index.value < 0:
            raise self._refusal(node, "a pointer does not count from the end")
        return ast.Subscript(pointer, index, context)

    def _arithmetic(self, node: ast.BinOp) -> Typed:
        """The result has the left operand's type."""
        if type(node.op) not in OPERATIONS:
            raise self._refusal(node, "the operators are + - * // % << >> & | ^")
        (left, kind), (right, _) = self._integer(node.left), self._integer(node.right)
        if kind == "uint" and isinstance(node.op, ast.FloorDiv | ast.Mod):
            raise self._refusal(node, "viper does not divide a uint")
        if kind == "uint" and isinstance(node.op, ast.RShift):
            return call("int", call("_afir_shift_right_unsigned", left, right)), kind
        return ast.BinOp(left, node.op, right), kind

    def _integer(self, node: ast.expr) -> Typed:
        value, kind = self._value(node)
        return (value, kind) if kind in _INTEGERS else (self._as("int", node), "int")

    def _negated(self, node: ast.UnaryOp) -> ast.expr:
        operand, negates = self._as("int", node.operand), isinstance(node.op, ast.USub)
        if isinstance(operand, ast.Name) and operand.id in list(self._types)[:_REGISTER_LOCALS]:
            safe = f"0 - {operand.id}" if negates else f"{operand.id} ^ -1"
            raise self._refusal(node, f"before 1.29 viper overwrites {operand.id}; write {safe}")
        if negates:
            return ast.BinOp(ast.Constant(0), ast.Sub(), operand)
        return ast.BinOp(operand, ast.BitXor(), ast.Constant(-1))

    def _condition(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.BoolOp(operator, operands):
                return ast.BoolOp(operator, [self._condition(operand) for operand in operands])
            case ast.UnaryOp(ast.Not(), operand):
                return ast.UnaryOp(ast.Not(), self._condition(operand))
            case ast.Compare(first, operators, others):
                typed = [self._integer(value) for value in (first, *others)]
                if len({kind for _, kind in typed}) > 1:
                    raise self._refusal(node, "viper does not compare an int with a uint")
                values = [_signed_order(*operand) for operand in typed]
                known = all(isinstance(operator, _COMPARISONS) for operator in operators)
                if not known or (len(operators) > 1 and any(map(calls_out, values))):
                    raise self._refusal(node, "compare ints; in a chain, only without calls")
                pairs: list[ast.expr] = [
                    ast.Compare(clone(left), [operator], [right])
                    for left, operator, right in zip(values, operators, values[1:], strict=False)
                ]
                return pairs[0] if len(pairs) == 1 else ast.BoolOp(ast.And(), pairs)
        value, kind = self._value(node)
        if kind in POINTER_BYTES or (kind == "object" and isinstance(value, ast.Constant)):
            raise self._refusal(node, "it is no condition")
        return value

    def _cast(self, cast: str, argument: ast.expr) -> ast.expr:
        if cast == "int" and (number := constant_value(argument, self._constants)) is not None:
            return ast.Constant(wrapped(number))
        if self._callee(argument):
            assert isinstance(argument, ast.Call)
            value, kind = self._kernel_call(argument)
        else:
            value, kind = self._value(argument)
        if kind == cast or (cast == "int" and kind in ("bool", "uint")):
            return value
        if kind != "object" or isinstance(value, ast.Constant):
            raise self._refusal(argument, f"it is of type {kind}, which {cast}() does not take")
        return call(cast, value)

    def _callee(self, node: ast.expr) -> ast.FunctionDef | None:
        name = called_name(node)
        kernel = self._module.imports.get(name, self._module).kernels.get(name)
        return kernel.node if kernel and not kernel.owner and name not in self._locals else None

    def _call(self, node: ast.Call) -> Typed:
        """Whatever is called, viper takes the result for an object."""
        if self._callee(node):
            value, kind = self._kernel_call(node)
            if kind in POINTER_BYTES:
                raise self._refusal(node, f"convert its result with {kind}()")
            return call(BOX, value) if kind == "int" else value, "object"
        function = self._as("object", node.func)
        return call(CALL, function, *map(self._object, node.args)), "object"

    def _object(self, node: ast.expr) -> ast.expr:
        value, kind = self._value(node)
        if kind not in ("int", "object"):
            raise self._refusal(node, f"Python cannot be handed a {kind}")
        return call(BOX, value) if kind == "int" else value

    def _kernel_call(self, node: ast.Call) -> Typed:
        """The call as its own result's type, with each argument converted as viper would."""
        callee = self._callee(node)
        assert callee
        if node.keywords or len(node.args) != len(callee.args.args):
            raise self._refusal(node, f"it takes {len(callee.args.args)} positional arguments")
        arguments = [
            self._object(given) if kind == "object" else self._cast(kind, given)
            for kind, given in zip(parameter_types(callee), node.args, strict=True)
        ]
        value, kind = call(callee.name, *arguments), return_type(callee)
        return value if kind == "object" else call(kind, value), kind
