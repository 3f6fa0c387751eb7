"""Compiling a function only as part of the kernels that call it.

Numba would optimise each callee and emit its machine code, then do both again in every caller up
the chain, and once more for each width of integer passed. That nearly doubles the first run's wait.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _UnfinishedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a function's LLVM code until a kernel links it in and optimises the whole."""

    def _optimize_final_module(self) -> None:
        """Only make its callees private, so that LLVM may drop the arguments that they ignore."""
        for callee in self._final_module.functions:
            if callee.linkage.name == "linkonce_odr" and not callee.is_declaration:
                callee.linkage = "internal"

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _widened(argument: Any) -> Any:
    argument = types.unliteral(argument)
    return types.int64 if isinstance(argument, types.Integer) else argument


def link_into_callers(function: Callable[..., Any]) -> None:
    """Let kernels call `function`, with positional arguments. Every integer arrives as an int64."""

    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model = False, "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _UnfinishedLibrary(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            return compiled(tuple(map(_widened, arguments))).signature

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(lower_call)
