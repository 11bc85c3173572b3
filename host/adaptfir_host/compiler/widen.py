"""Puts a copy with longer rounds before each loop that is unrolled 8 times or more.

RV32 and Xtensa have no load that moves its pointer, so a round costs them four or five
instructions beyond its turns. Their boards have the RAM for longer ones.
"""

import ast
from dataclasses import replace

from .program import Program
from .tree import FENCE, OFFSET, call, called_name, clone, load

_LEAST_TURNS = 8
_ROUNDS = 4  # of the loop, in one of the copy


def _step(loop: ast.While, pointer: str) -> int:
    """The items that a round moves the pointer by, or 0 if this is no such loop."""
    fences = [s for s in loop.body if isinstance(s, ast.Expr) and called_name(s.value) == FENCE]
    if len(fences) < _LEAST_TURNS or any(isinstance(s, ast.While) for s in loop.body):
        return 0
    for statement in loop.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(f), [_, ast.Constant(int(n))])):
                if (name, f) == (pointer, OFFSET):
                    return n
    return 0


class _Widen(ast.NodeTransformer):
    def visit_While(self, loop: ast.While) -> ast.While | list[ast.While]:
        self.generic_visit(loop)
        match loop.test:
            case ast.Compare(ast.Name(pointer), [ast.NotEq()], [ast.Name(end)]) if step := _step(
                loop, pointer
            ):
                last_start = call(OFFSET, load(end), ast.Constant(-step * (_ROUNDS - 1)))
                has_room = ast.Compare(load(pointer), [ast.Lt()], [last_start])
                body = [statement for _ in range(_ROUNDS) for statement in clone(loop.body)]
                return [ast.While(has_room, body, []), loop]
        return loop


def widened(program: Program) -> Program:
    """Of one that is already `optimised`."""
    functions = {name: _Widen().visit(clone(f)) for name, f in program.functions.items()}
    return replace(program, functions=functions)
