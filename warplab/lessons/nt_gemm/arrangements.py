"""What an arrangement does to small matrices, as NineToothed itself evaluates it."""

import ast
import inspect
import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ninetoothed import Tensor

from helpers.errors import LimitError

MOST_ELEMENTS = 1024  # in one matrix; more could not be read in a picture

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Arranged:
    """`levels` has the shape of each level, outermost first. `elements` has all their axes, and
    holds each element's place in the matrix, counted row by row, or -1 past an edge."""

    levels: list[Shape]
    elements: np.ndarray

    @property
    def programs(self) -> int:
        return math.prod(self.levels[0])

    def share(self, program: int) -> np.ndarray:
        """What the application gets in that program."""
        if not 0 <= program < self.programs:
            raise LimitError(f"The programs are numbered 0 to {self.programs - 1}, not {program}.")
        return self.elements[np.unravel_index(program, self.levels[0])]


def levels_of(tensor: Any) -> list[Shape]:
    return [tensor.shape, *levels_of(tensor.dtype)] if isinstance(tensor, Tensor) else []


def _evaluate(tensor: Any) -> Arranged:
    return Arranged(levels_of(tensor), tensor.eval())


def _tensors(shapes: Mapping[str, Shape]) -> dict[str, Any]:
    if any(not 0 < math.prod(shape) <= MOST_ELEMENTS for shape in shapes.values()):
        raise LimitError(f"A matrix in this picture has 1 to {MOST_ELEMENTS:,} elements.")
    return {name: Tensor(shape=shape) for name, shape in shapes.items()}


def gemm_shapes(m: int, n: int, k: int) -> dict[str, Shape]:
    return {"lhs": (m, k), "rhs": (k, n), "output": (m, n)}


def arrange(
    arrangement: Callable[..., Any], shapes: Mapping[str, Shape], *tiles: int
) -> dict[str, Arranged]:
    """The result of `arrangement(*tensors, *tiles)` for tensors of these names and shapes."""
    results = arrangement(*_tensors(shapes).values(), *tiles)
    return dict(zip(shapes, map(_evaluate, results), strict=True))


def steps(
    arrangement: Callable[..., Any], name: str, shapes: Mapping[str, Shape], *tiles: int
) -> list[tuple[str, Arranged]]:
    """One tensor at the start, and after each statement that assigns to it, with that statement."""
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(arrangement))).body[0]
    statements = [node for node in definition.body if not isinstance(node, ast.Return)]

    def after(count: int) -> Arranged:
        # Evaluating a tensor uses it up, so each step starts from fresh ones.
        bound = inspect.signature(arrangement).bind(*_tensors(shapes).values(), *tiles)
        bound.apply_defaults()
        scope = arrangement.__globals__ | bound.arguments
        exec(compile(ast.Module(statements[:count], []), "<arrangement>", "exec"), scope)
        return _evaluate(scope[name])

    return [(name, after(0))] + [
        (ast.unparse(node), after(count))
        for count, node in enumerate(statements, 1)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).split(".")[0] == name
    ]
