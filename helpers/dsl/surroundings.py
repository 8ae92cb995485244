"""What a kernel's Python reads from outside itself: globals, closures, macros and helpers.

Every DSL builds these into the compiled code, and none notices all changes to them.
"""

import ast
import contextlib
import dis
import functools
import hashlib
import inspect
import operator
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from helpers import doubts, edits
from helpers.dsl import ADAPTERS
from helpers.errors import KernelWarning

_UNSET = object()
_LIBRARIES = {*sys.stdlib_module_names, *ADAPTERS, "torch", "tvm", "helpers", "ptxemu", "warplab"}
# Where a wrapper keeps its function: TileLang's, Triton's, a method, and functools'.
_INSIDE = ("jit_impl", "orig_func", "func", "fn", "__func__", "__wrapped__", "value")


class Surroundings:
    """The values, as they are now, that `functions` read by name, themselves or through helpers.

    `values` has a text for each name, the same in every process unless the value's repr has an
    address. `wrappers` lists the macros and jit functions that were met. Libraries are left out.
    """

    def __init__(self, *functions: Any, closures: bool = True) -> None:
        self._functions, self._closures = functions, closures
        self.values: dict[str, list[str]] = {}
        self.wrappers: list[Any] = []
        self._probes: list[Callable[[], bool]] = []  # each is true while its value stands
        self._texts: dict[int, tuple[Any, str]] = {}  # holding the object keeps its id taken
        for position, function in enumerate(functions):
            if isinstance(function, FunctionType):
                self._follow(function)
            else:
                self._note(getattr(function, "__name__", f"argument {position}"), function)

    def changed(self) -> list[str]:
        """The names whose values differ now. It is quick while none has been assigned to."""
        for probe in self._probes:
            if not probe():
                break
        else:
            return []
        now = Surroundings(*self._functions, closures=self._closures)
        names = self.values | now.values
        changed = [name for name in names if self.values.get(name) != now.values.get(name)]
        if not changed:  # a cell was run again
            self._probes, self.wrappers = now._probes, now.wrappers
        return changed

    def look_again(self, *more: Any) -> None:
        """Take today's values as the standing ones, and add what `more` reads."""
        functions = {id(function): function for function in (*self._functions, *more)}
        vars(self).update(vars(Surroundings(*functions.values(), closures=self._closures)))

    def warn_if_changed(self, kernel: str, maker: str) -> None:
        """For a kernel that was built once, by a call which only the learner can repeat."""
        if changed := self.changed():
            message = (
                f"`{changed[0]}` has changed since {kernel} was built, and the kernel still uses "
                f"the old one. Run {maker} again. To keep kernels with several values, pass the "
                "value as an argument."
            )
            doubts.tell(KernelWarning("compiler", message))

    def _follow(self, function: FunctionType) -> None:
        self._watch(lambda: function.__code__)  # saving a file changes its functions in place
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name, *attributes in [*_names_read(function), (edits.OUTDATED,)]:
            if name not in cells:
                value = self._watch(functools.partial(function.__globals__.get, name, _UNSET))
            elif self._closures:
                value = self._watch(functools.partial(_contents, cells[name]))
            else:
                continue
            while attributes and isinstance(value, ModuleType) and _is_own(value.__name__):
                name += f".{attributes[0]}"
                value = self._watch(functools.partial(getattr, value, attributes.pop(0), _UNSET))
            self._note(name, value)
        for name, value in _computed_defaults(function):
            self._note(name, value)

    def _watch(self, read: Callable[[], Any]) -> Any:
        value = read()
        self._probes.append(lambda: read() is value)
        return value

    def _note(self, name: str, value: Any) -> None:
        if value is _UNSET or isinstance(value, ModuleType):
            return
        imported = callable(value) and getattr(value, "__name__", None) == name.rpartition(".")[2]
        if imported and not _is_own(getattr(value, "__module__", None) or "builtins"):
            return
        text = self._describe(value)
        texts = self.values.setdefault(name, [])  # two helpers' files may share the name
        if text not in texts:
            texts.append(text)

    def _describe(self, value: Any) -> str:
        if isinstance(value, int | float | str | bytes | None):
            return repr(value)
        if id(value) not in self._texts:
            self._texts[id(value)] = value, "..."  # for one that holds itself
            # A digest, since the texts of objects that share parts would grow exponentially.
            text = self._describe_object(value).encode(errors="replace")
            self._texts[id(value)] = value, hashlib.sha256(text).hexdigest()
        return self._texts[id(value)][1]

    def _describe_object(self, value: Any) -> str:
        if isinstance(value, FunctionType) and _is_own(value.__module__):
            self._follow(value)
            tree = _tree(value)
            text = ast.unparse(tree) if tree else _bytecode(value.__code__)
            return text + self._describe(getattr(value, "__wrapped__", ""))
        if isinstance(value, np.ndarray | torch.Tensor):
            return self._describe_array(value)
        if isinstance(value, tuple | list | set | frozenset):
            texts = [self._describe(item) for item in self._watch_items(lambda: value)]
            return str(texts if isinstance(value, tuple | list) else sorted(texts))
        if isinstance(value, Mapping):
            return self._describe_fields(value)
        if isinstance(value, functools.partial):
            return self._describe((value.func, value.args, value.keywords))
        if isinstance(value, type):
            if not _is_own(value.__module__):
                return repr(value)
            members = self._watch_items(lambda: vars(value).values())
            named = zip(vars(value), members, strict=True)
            own = [pair for pair in named if not pair[0].startswith("_") or pair[0] == "__call__"]
            return self._describe((own, value.__bases__))
        if isinstance(value, SimpleNamespace) or _is_own(type(value).__module__):
            slots = [getattr(value, slot, None) for slot in getattr(value, "__slots__", ())]
            fields = self._describe_fields(getattr(value, "__dict__", {}))
            return fields + self._describe((type(value), slots))
        if isinstance(value, property):
            return self._describe(value.fget)
        for attribute in _INSIDE if callable(value) or isinstance(value, classmethod) else ():
            if callable(inner := getattr(value, attribute, None)):
                if _is_own(getattr(inner, "__module__", None)):
                    self.wrappers.append(value)
                return self._describe((inner, getattr(value, "__self__", None)))
        if isinstance(value, FunctionType):
            return f"{value.__module__}.{value.__qualname__}"
        return repr(value)

    def _describe_fields(self, fields: Mapping[Any, Any]) -> str:
        keys, values = self._watch_items(fields.keys), self._watch_items(fields.values)
        return str([self._describe(item) for item in (*keys, *values)])

    def _watch_items(self, read: Callable[[], Iterable[Any]]) -> tuple[Any, ...]:
        old = tuple(read())
        self._probes.append(
            lambda: len(new := tuple(read())) == len(old) and all(map(operator.is_, new, old))
        )
        return old

    def _describe_array(self, array: np.ndarray | torch.Tensor) -> str:
        if isinstance(array, np.ndarray):
            raw = array.tobytes()
            self._probes.append(lambda: array.tobytes() == raw)
        elif array.is_meta:
            raw = b""
        else:
            raw = array.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
            if not array.is_inference():  # which counts no writes
                version = array._version
                self._probes.append(lambda: array._version == version)
        return f"{array.dtype}{list(array.shape)} {hashlib.sha256(raw).hexdigest()}"


def _is_own(module: str | None) -> bool:
    """Whether a module is the learner's: a notebook, a script or a file of kernels."""
    package = (module or "").partition(".")[0]
    spec = getattr(sys.modules.get(package), "__spec__", None)
    origin = getattr(spec, "origin", None)
    return package == "__main__" or not (package in _LIBRARIES or _is_installed(origin or ""))


@functools.cache
def _is_installed(origin: str) -> bool:
    """Whether pip put this file there, in site-packages or wherever else it was told to."""
    file = Path(origin)
    folder = file.parents[1] if file.name == "__init__.py" else file.parent
    return file.is_absolute() and any(folder.glob("*.dist-info"))


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return _UNSET


def _tree(function: FunctionType) -> ast.FunctionDef | None:
    """None for a lambda, or for a function that has no source."""
    with contextlib.suppress(OSError, SyntaxError, IndexError):
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
        if isinstance(tree, ast.FunctionDef) and tree.name == function.__code__.co_name:
            return tree
    return None


def _bytecode(code: CodeType) -> str:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return repr([code.co_code, code.co_names, constants])


def _computed_defaults(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The defaults that the function's text does not spell out, such as `tile=TILE`."""
    if tree := _tree(function):
        named = [*tree.args.posonlyargs, *tree.args.args][::-1]
        written = [
            *zip(named, reversed(tree.args.defaults), strict=False),
            *zip(tree.args.kwonlyargs, tree.args.kw_defaults, strict=True),
        ]
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        for parameter, default in written:
            nodes = ast.walk(default) if default and parameter.arg in parameters else ()
            if any(isinstance(node, ast.Name) for node in nodes):
                yield f"{tree.name}({parameter.arg}=)", parameters[parameter.arg].default


def _names_read(function: FunctionType) -> list[tuple[str, ...]]:
    """Each outside name, with the attributes that are taken of it: ("sizes", "TILE")."""
    code, tree = function.__code__, _tree(function)
    chains = [*_loads(code, code.co_freevars), *((name,) for name in code.co_freevars)]
    # Python compiles no annotation of a local variable, but TileLang reads shapes from them.
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.AnnAssign):
            annotation = compile(ast.Expression(node.annotation), "", "eval")
            local = {*code.co_varnames, *code.co_cellvars}
            chains += [chain for chain in _loads(annotation, ()) if chain[0] not in local]
    return list(dict.fromkeys(chains))


def _loads(code: CodeType, free: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    chain: list[str] = []
    for step in dis.get_instructions(code):
        if chain and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            if chain:
                yield tuple(chain)
            outside = step.opname in ("LOAD_GLOBAL", "LOAD_NAME") or (
                step.opname == "LOAD_DEREF" and step.argval in free
            )
            chain = [step.argval] if outside else []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _loads(constant, free)
