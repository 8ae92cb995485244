"""What a module's kernels declare: their parameters, and the shapes that they are launched in."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ptxemu.syntax.parser import parameters_of, parse_module
from ptxemu.syntax.tree import Function, Scope


@dataclass(frozen=True)
class Entry:
    """A kernel as its PTX declares it."""

    symbol: str
    parameter_sizes: tuple[int, ...]
    max_threads: int | None  # from __launch_bounds__
    cluster: tuple[int, ...]  # from __cluster_dims__, along x, y and z


def entries(ptx: str) -> dict[str, Entry]:
    named = parse_module(ptx).scope.names.values()
    kernels = [one for one in named if isinstance(one, Function) and one.is_kernel and one.body]
    return {kernel.name: _entry(kernel) for kernel in kernels}


def declared_shape(kernel: Function, directive: str) -> tuple[int, ...] | None:
    """The x, y and z of a directive such as `.maxntid 256`, if the kernel has it."""
    found = re.search(rf"\.{directive}\s+([\d\s,]+)", kernel.directives)
    return (*map(int, found[1].split(",")), 1, 1)[:3] if found else None


def in_clusters(ptx: str, entry: str, cluster: Sequence[int]) -> str:
    """The PTX, with the shape of a cluster that the host would give at the launch declared."""
    if math.prod(cluster) == 1 or entries(ptx)[entry].cluster != (1, 1, 1):
        return ptx
    directive = f" .reqnctapercluster {', '.join(map(str, cluster))}"
    return re.sub(rf"\.entry\s+{re.escape(entry)}\s*\([^)]*\)", rf"\g<0>{directive}", ptx)


def _entry(kernel: Function) -> Entry:
    sizes = tuple(parameter.size for parameter in parameters_of(kernel, Scope()))
    bound = declared_shape(kernel, "maxntid")
    cluster = declared_shape(kernel, "reqnctapercluster") or (1, 1, 1)
    return Entry(kernel.name, sizes, math.prod(bound) if bound else None, cluster)
