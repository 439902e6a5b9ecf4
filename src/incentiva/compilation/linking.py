"""Compile in two stages, so that each piece of work is done once.

Numba optimises every function, wraps it for Python and turns it into machine code, and then does the first and
last again in each caller up the chain. Here a built-in function is only translated, to a *draft*. A function
that Python calls is linked with the drafts that it needs, and the whole is optimised once.
"""

import contextlib
import gc
import inspect
from collections.abc import Callable, Iterator

import llvmlite.binding as llvm
from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.compiler_machinery import PassManager
from numba.core.environment import Environment
from numba.core.funcdesc import FunctionDescriptor
from numba.core.registry import CPUDispatcher
from numba.core.typing import Signature


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        # Numba also sets up a pipeline for each function that is merely declared.
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager(opt=1)
                passes.run(function, builder)


class _Draft(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Program(_Library):
    entrances: tuple[str, ...] = ()

    def _optimize_final_module(self) -> None:
        module, by_hand = self._final_module, False
        for function in module.functions:
            by_hand |= function.name.startswith("llvm.masked.")
            if function.name in self.entrances:
                function.linkage = "external"
            elif not function.is_declaration and not function.name.startswith("NRT_"):
                # Its arguments may now change. Under its old name, other programs would be linked to it.
                function.linkage, function.name = "internal", f"{function.name}.inner"
        # Merging comes first, so that counts of references can cancel before loops are optimised.
        passes, builder = self._codegen._module_pass_manager(opt=0, loop_vectorize=False, cost="cheap")
        passes.run(module, builder)
        # Where the long loops are written in lanes, the rest are short: widening them only adds code.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2 if by_hand else 3)
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = not by_hand
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(module, builder)


def _draft(
    context: BaseContext, library: _Draft, description: FunctionDescriptor, signature: Signature
) -> CompileResult:
    # An entry point is only the key under which callers find a draft.
    return compiler.compile_result(
        typing_context=context.typing_context,
        target_context=context,
        entry_point=library,
        library=library,
        fndesc=description,
        signature=signature,
        objectmode=False,
        lifted=(),
    )


def pack_draft(draft: CompileResult) -> tuple[object, ...]:
    draft.fndesc.typemap = draft.fndesc.calltypes = None
    return draft.library._get_module_for_linking().as_bitcode(), draft.fndesc, draft.signature


def unpack_draft(
    context: BaseContext, bitcode: bytes, description: FunctionDescriptor, signature: Signature
) -> CompileResult:
    library = _Draft(context.codegen(), description.qualname)
    library._shared_module, library._finalized = llvm.parse_bitcode(bitcode), True
    return _draft(context, library, description, signature)


# These serve what the package never writes, and each costs a fresh analysis of the whole function.
_NEEDLESS_PASSES = {
    untyped_passes.WithLifting,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    untyped_passes.RewriteSemanticConstants,
    typed_passes.NopythonRewrites,
    typed_passes.DumpParforDiagnostics,
}
_CLOSURE_PASSES = {untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction}


class Drafting(compiler.Compiler):
    def define_pipelines(self) -> list[PassManager]:
        has_closures = any(map(inspect.iscode, self.state.func_id.code.co_consts))
        skipped = _NEEDLESS_PASSES if has_closures else _NEEDLESS_PASSES | _CLOSURE_PASSES
        if not any(isinstance(kind, types.NoneType | types.Omitted) for kind in self.state.args):
            skipped = skipped | {untyped_passes.DeadBranchPrune}
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0] not in skipped]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        context = self.state.targetctx
        self.state.library = library = _Draft(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        result = super().compile_extra(function)
        library._ensure_finalized()
        context.insert_user_function(library, result.fndesc, [library])
        return _draft(context, library, result.fndesc, result.signature)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Translating makes millions of small objects, which the garbage collector would search again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Linking(compiler.Compiler):
    @_collector_paused()
    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        context, drafts = self.state.targetctx, function.drafts  # type: ignore[attr-defined]
        drafts.compile(self.state.args)
        draft = drafts.overloads[tuple(self.state.args)]
        description, environment = draft.fndesc, Environment.from_fndesc(draft.fndesc)
        library = _Program(context.codegen(), function.__qualname__)
        library.enable_object_caching()
        library.entrances = (description.llvm_func_name, description.llvm_cpython_wrapper_name)
        library.add_linking_library(draft.library)
        module = library.create_ir_module("environment")
        context.declare_env_global(module, context.get_env_name(description))
        library.add_ir_module(module)
        with context.push_code_library(library):
            context.create_cpython_wrapper(
                library, description, environment, None, self.state.flags.release_gil
            )
        entry_point = context.get_executable(library, description, environment)
        context.insert_user_function(entry_point, description, [library])
        return draft._replace(entry_point=entry_point, library=library, environment=environment, metadata={})


class DraftDispatcher(CPUDispatcher):
    def add_overload(self, draft: CompileResult) -> None:
        self.overloads[tuple(draft.signature.args)] = draft


class TwoStageDispatcher(CPUDispatcher):
    """Python calls its machine code, and compiled code its drafts."""

    @property
    def _numba_type_(self) -> types.Dispatcher:
        return self.py_func.drafts._numba_type_

    def __reduce__(self) -> str:
        return self.py_func.__qualname__
