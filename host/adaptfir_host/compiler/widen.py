"""Puts a copy with longer rounds before each loop that is unrolled 8 times or more.

RV32 and Xtensa have no load that moves its pointer, so a round costs them three instructions or
more beyond its turns. Their boards have the RAM for longer ones.
"""

import ast
from dataclasses import replace

from .program import Program
from .tree import (
    HIDE,
    LONG_ROUNDS,
    ODD_TURNS,
    OFFSET,
    assign,
    call,
    clone,
    has_mark,
    load,
    pointer_move,
    pointer_moves,
    walk,
)

_ROUNDS = 4  # of the loop, in one of the copy


def _moved(pointer: ast.expr, items: int) -> ast.expr:
    return call(OFFSET, clone(pointer), ast.Constant(items))


def _wide_copy(loop: ast.While) -> ast.While:
    moves = pointer_moves(loop)
    body: list[ast.stmt] = []
    for earlier_rounds in range(_ROUNDS):
        turns = [clone(statement) for statement in loop.body if not pointer_move(statement)]
        for node in walk(turns):
            match node:
                case ast.Subscript(ast.Name(pointer), ast.Constant(int(at))) if pointer in moves:
                    node.slice = ast.Constant(at + earlier_rounds * moves[pointer])
        body += turns
    for pointer, items in moves.items():
        # Or LLVM would move it early, for the last item's address, and need a copy of it.
        body.append(ast.Expr(call(HIDE, load(pointer))))
        body.append(assign(pointer, _moved(load(pointer), items * _ROUNDS)))
    assert isinstance(loop.test, ast.Compare)
    lead, end = ast.unparse(loop.test.left), loop.test.comparators[0]
    last_start = _moved(end, -moves[lead] * _ROUNDS)
    return ast.While(ast.Compare(load(lead), [ast.LtE()], [last_start]), body, [])


def _widen(body: list[ast.stmt]) -> list[ast.stmt]:
    result: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.While) and has_mark(statement, LONG_ROUNDS):
            # The odd turns wait, so that one test can skip all that the copy leaves.
            odd_turns = [result.pop()] if result and has_mark(result[-1], ODD_TURNS) else []
            rest = ast.If(clone(statement.test), [*odd_turns, statement], [])
            result += [_wide_copy(statement), rest]
            continue
        if isinstance(statement, ast.If | ast.While):
            statement.body, statement.orelse = _widen(statement.body), _widen(statement.orelse)
        result.append(statement)
    return result


def widened(program: Program) -> Program:
    """Of one that is already `optimised`."""
    functions = {name: clone(function) for name, function in program.functions.items()}
    for function in functions.values():
        function.body = _widen(function.body)
    return replace(program, functions=functions)
