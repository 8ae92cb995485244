"""What TileLang's host code would do, as plain data: its values, tensor maps and launches."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from tilelang import tvm

from helpers.cuda.tensor_maps import described
from helpers.dsl.tilelang_build import Lowered
from helpers.dsl.tilelang_signature import Expression, evaluate
from helpers.emulation import Described
from helpers.errors import KernelError
from ptxemu.tensor_map import SWIZZLES

tirx = tvm.tirx

TENSOR_MAP = "tensor map"  # in place of an argument's dtype
_CREATE, _TILED = "__tvm_tensormap_create", "__tvm_tensormap_create_tiled"
# In the order of the driver's CUtensorMapDataType.
_TYPES = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32")


def plain(node: Any) -> Expression:
    if isinstance(node, tirx.IntImm | tirx.FloatImm):
        return node.value
    if isinstance(node, tirx.Var):
        return str(node.name)
    if isinstance(node, tirx.Cast):
        return ["float" if "float" in str(node.dtype) else "int", plain(node.value)]
    if isinstance(node, tirx.Call):
        return [node.op.name.rpartition(".")[2], *map(plain, node.args)]
    operands = [plain(getattr(node, side)) for side in "ab" if hasattr(node, side)]
    return [type(node).__name__, *operands]


def host_steps(func: Any, artifact: Any) -> tuple[list[dict[str, Any]], list[list[Any]]]:
    """The launches that TileLang's host code would make, and the values that it works out first."""
    kernels = {name.name_hint: kernel for name, kernel in artifact.device_mod.functions.items()}
    own_names: set[str] = set()

    def note_binding(node: Any) -> None:
        if isinstance(node, tirx.Bind):
            own_names.add(node.var.name)

    host: list[list[Any]] = []

    def visit(node: Any) -> None:
        if isinstance(node, tirx.Bind) and node.var.name in own_names:
            host.append([node.var.name, plain(node.value)])
        elif isinstance(node, tirx.For | tirx.While | tirx.IfThenElse) and any(
            call.args[0].value in kernels for call in _named_calls(node)
        ):
            raise KernelError(
                "unsupported", "The emulator cannot run a T.Kernel inside a loop or a condition."
            )

    tirx.stmt_functor.post_order_visit(func.body, note_binding)
    (main,) = artifact.host_mod.functions.values()
    tirx.stmt_functor.post_order_visit(main.body, visit)
    launches: list[dict[str, Any]] = []
    maps: dict[str, list[Any]] = {}
    for call in _named_calls(main.body):
        if (name := call.args[0].value).startswith(_CREATE):
            maps[call.args[1].name] = [name, *map(plain, list(call.args)[2:])]
        elif name in kernels:
            launches.append(_launch(kernels[name], call, maps))
    return launches, host


def _named_calls(statement: Any) -> list[Any]:
    nodes: list[Any] = []
    tirx.stmt_functor.post_order_visit(statement, nodes.append)
    calls = [node for node in nodes if isinstance(node, tirx.Call) and node.args]
    return [call for call in calls if isinstance(call.args[0], tirx.StringImm)]


def _launch(kernel: Any, call: Any, maps: Mapping[str, list[Any]]) -> dict[str, Any]:
    def argument(variable: Any, value: Expression) -> list[Any]:
        if isinstance(value, str) and value in maps:
            return [variable.name, TENSOR_MAP, maps[value]]
        return [variable.name, None if variable.dtype == "handle" else str(variable.dtype), value]

    values = [plain(value) for value in list(call.args)[1:]]
    # A tag such as "use_programtic_dependent_launch" is a flag, and has no value.
    tags = [str(tag) for tag in kernel.attrs["tirx.kernel_launch_params"]]
    tags = [tag for tag in tags if not tag.endswith("_launch")]
    sizes = dict(zip(tags, values[len(kernel.params) :], strict=True))
    return {
        "symbol": call.args[0].value,
        "arguments": [argument(*pair) for pair in zip(kernel.params, values, strict=False)],
        "grid": [sizes.get(f"blockIdx.{axis}", 1) for axis in "xyz"],
        "block": [sizes.get(f"threadIdx.{axis}", 1) for axis in "xyz"],
        "cluster": [int(size) for size in kernel.attrs.get("cluster_dims", (1, 1, 1))],
        "shared": sizes.get("tirx.use_dyn_shared_memory", 0),
    }


def _is_emulated(creation: Sequence[Any]) -> bool:
    function, type, *_, interleave, _, _, _ = creation
    return function == _TILED and type < len(_TYPES) and not interleave


def lacks_a_map(lowered: Lowered) -> bool:
    """Whether the emulator lacks the kind of one of its tensor maps."""
    arguments = (argument for launch in lowered.launches for argument in launch["arguments"])
    return any(kind == TENSOR_MAP and not _is_emulated(made) for _, kind, made in arguments)


def tensor_map(creation: Sequence[Any], values: Mapping[str, Any]) -> tuple[str, Described]:
    """The name of a tensor, and its map. `creation` is the host's call that would make it."""
    _, type, rank, base, *fields = creation
    if not _is_emulated(creation):
        raise KernelError(
            "unsupported", "The emulator has no im2col, interleaved, tf32 or packed tensor maps."
        )
    offset = 0
    if isinstance(base, list) and base[0] == "handle_add_byte_offset":
        base, offset = base[1], evaluate(base[2], values)
    tensor: torch.Tensor = evaluate(base, values)
    numbers = [evaluate(field, values) for field in fields]
    # TileLang counts dimensions from the innermost.
    shape, strides, box, steps = (numbers[n * rank : (n + 1) * rank][::-1] for n in range(4))
    _, swizzle, _, fill = numbers[-4:]
    layout = shape, strides[:-1], box, _TYPES[type], SWIZZLES[swizzle]
    return base, described(base, tensor, *layout, offset=offset, steps=steps, nan=bool(fill))
