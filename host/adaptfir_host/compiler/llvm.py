"""The native back end: a program as a module of LLVM IR, with the entries that Python calls."""

import ast

from llvmlite import ir

from . import thumb
from .lowering import LONG_DIVISION, Body, ir_type
from .program import Program
from .runtime import ADDRESS, BODY, ENTRY_TYPE, WORD, Runtime, begin, declare, word
from .tree import (
    BOX,
    CALL,
    GLOBAL,
    called_name,
    local_types,
    parameter_types,
    return_type,
    statements_in,
    walk,
)

# For processors with no divider. Kernels' quotients are mostly small, and this is quick for those.
_LONG_DIVISION_TEXT = f"""
def {LONG_DIVISION}(numerator: int, denominator: int) -> int:
    bit = 1
    while denominator <= numerator >> 4:
        denominator = denominator << 4
        bit = bit << 4
    half = numerator >> 1
    while denominator <= half:
        denominator = denominator << 1
        bit = bit << 1
    quotient = 0
    while 1:
        if numerator >= denominator:
            numerator = numerator - denominator
            quotient = quotient | bit
        denominator = denominator >> 1
        bit = bit >> 1
        if not bit:
            return quotient
"""


class Unit:
    """A program as an LLVM module, whose first function defines the exports when imported."""

    def __init__(
        self, program: Program, file_name: str, divides: bool, architecture: str = ""
    ) -> None:
        self.module = ir.Module(file_name)
        self.names = [file_name]  # the .mpy file's table of names
        self.program = program
        self.divides = divides
        self.core = thumb.CORES.get(architecture)  # None for any processor but an Arm
        self.stand_ins = thumb.StandIns()
        self._needs: dict[str, bool] = {}
        self.functions = dict(program.functions)
        if not divides:
            division = ast.parse(_LONG_DIVISION_TEXT).body[0]
            assert isinstance(division, ast.FunctionDef)
            self.functions[division.name] = division

        start, runtime = self._begin_entry(BODY)
        start.function.linkage = ""
        called = set(map(called_name, walk(self.functions.values())))
        for name, function in self.functions.items():
            parameters = [ir_type(kind) for kind in parameter_types(function)]
            parameters += [ADDRESS] * self.needs_runtime(name)
            result = ir_type(return_type(function))
            loops = any(isinstance(node, ast.While) for node in statements_in([function]))
            signature = ir.FunctionType(result, parameters)
            hot = loops or not self.needs_runtime(name)
            declared = declare(self.module, f"kernel.{name}", signature, hot)
            if not hot and name not in called:  # so it has only its entry for a caller
                declared.attributes.add("alwaysinline")
        for function in self.functions.values():
            Body(self, function).lower()
        for name in program.exports:
            runtime.define(name, self._entry(self.functions[name]))
        start.ret(runtime.none())

    def kernel(self, name: str) -> ir.Function:
        return self.module.get_global(f"kernel.{name}")

    def callee(self, node: ast.expr) -> ast.FunctionDef | None:
        name = called_name(node)
        home = self.program.intrinsics.get(name)
        return home.kernels[name].node if home else self.functions.get(name)

    def boxed(self, runtime: Runtime, value: ir.Value) -> ir.Value:
        return runtime.small_object(value) if self.program.in_range else runtime.to_object(value)

    @staticmethod
    def gives_object(function: ast.FunctionDef) -> bool:
        """False for one that returns only None, which need not ask the runtime for that."""
        results = (s.value for s in statements_in([function]) if isinstance(s, ast.Return))
        return any(not (isinstance(r, ast.Constant) and r.value is None) for r in results)

    def needs_runtime(self, name: str) -> bool:
        """Whether a function takes the module's context, as it must to handle any object."""
        if name not in self._needs:
            self._needs[name] = self._handles_objects(name)
        return self._needs[name]

    def _handles_objects(self, name: str) -> bool:
        function = self.functions[name]
        if "object" in local_types(function).values():
            return True
        if return_type(function) == "object" and self.gives_object(function):
            return True
        discarded = [s.value for s in statements_in([function]) if isinstance(s, ast.Expr)]
        for node in walk([function]):
            called = called_name(node)
            if called in (BOX, CALL, GLOBAL) or isinstance(node, ast.Raise | ast.Attribute):
                return True
            if called in self.functions:
                used = return_type(self.functions[called]) == "object" and node not in discarded
                if used or self.needs_runtime(called):
                    return True
        return False

    def _begin_entry(self, name: str) -> tuple[ir.IRBuilder, Runtime]:
        b = begin(declare(self.module, name, ENTRY_TYPE))
        context = b.load(b.gep(b.function.args[0], [word(1)], source_etype=WORD), typ=ADDRESS)
        return b, Runtime(b, context, self.names)

    def _entry(self, function: ast.FunctionDef) -> ir.Function:
        """The function as MicroPython calls it: objects in, an object out."""
        b, runtime = self._begin_entry(f"entry.{function.name}")
        _, given, keywords, objects = b.function.args
        kinds = parameter_types(function)
        none = runtime.check_arguments(given, keywords, len(kinds))
        converted = {
            index: (runtime.to_int if kind == "int" else runtime.to_address)(
                runtime.field(objects, index)
            )
            for index, kind in enumerate(kinds)
            if kind != "object"
        }
        # Objects are read last, so that they need not wait on the stack.
        arguments = [converted.get(i) or runtime.field(objects, i) for i in range(len(kinds))]
        arguments += [runtime.context] * self.needs_runtime(function.name)
        result = b.call(self.kernel(function.name), arguments)
        if return_type(function) == "int":
            b.ret(self.boxed(runtime, result))
        else:
            b.ret(result if self.gives_object(function) else none)
        return b.function
