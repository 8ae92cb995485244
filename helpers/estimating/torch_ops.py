"""Notices a contender's torch operations, and keeps them from changing the caller's tensors."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ptxemu.arguments import extent

# These only describe or reserve memory, and start nothing on a GPU.
FREE = {"set_", "lift_fresh", "_unsafe_view", "resize_", "empty", "empty_like", "empty_strided"}
FREE |= {"new_empty", "new_empty_strided"}
# These would take a CPU minutes at full size, so they give zeros.
HEAVY = {"mm", "bmm", "addmm", "baddbmm", "convolution", "_int_mm"}
HEAVY |= {"_scaled_dot_product_flash_attention_for_cpu"}
# These only write.
FILLS = {"zero_", "fill_", "zeros", "zeros_like", "new_zeros", "full", "full_like", "new_full"}
FILLS |= {"ones", "ones_like", "new_ones"}
# These may touch only a few elements of their first tensor.
PICKS = {"index", "index_select", "gather", "take", "embedding", "masked_select", "searchsorted"}
PICKS |= {"index_put_", "index_add_", "index_copy_", "index_fill_", "put_", "masked_fill_"}
PICKS |= {"scatter_", "scatter_add_", "scatter_reduce_"}
ITEM = "item"

Notice = Callable[[str, list[torch.Tensor], list[torch.Tensor], bool], None]


class TorchWatch(TorchDispatchMode):
    """`notice` is given each operation's name, inputs and outputs, and whether it was run."""

    def __init__(self, notice: Notice) -> None:
        super().__init__()
        self._notice = notice
        self._originals: dict[tuple[Any, ...], tuple[torch.Tensor, torch.Tensor]] = {}
        self._layouts: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # with an untouched view

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        if op.is_view or _is_ours():
            return op(*args, **kwargs)
        given = dict(zip((a.name for a in op._schema.arguments), args, strict=False)) | kwargs
        changed = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        targets = _tensors([given.get(parameter) for parameter in changed])
        for tensor in targets:
            self._layouts.setdefault(id(tensor), (tensor, tensor.detach()))
        if name in FREE or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        if name.rstrip("_") in HEAVY:
            result = targets[0] if targets else _zeros_like_result(op, args, kwargs)
        else:
            for tensor in targets:
                key = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
                if key not in self._originals:
                    self._originals[key] = tensor.detach(), tensor.clone()
            result = op(*args, **kwargs)
        name = ITEM if name == "_local_scalar_dense" else name
        self._notice(name, _tensors(given), _tensors(result), name.rstrip("_") not in HEAVY)
        return result

    @torch.no_grad()
    def restore(self) -> None:
        while self._originals:
            tensor, original = self._originals.popitem()[1]  # the latest first
            tensor.copy_(original)
        while self._layouts:
            tensor, view = self._layouts.popitem()[1]
            if not tensor.is_set_to(view):  # as after `t_`, or as an empty `out=`
                tensor.set_(view)  # type: ignore[call-overload]


def least_traffic(
    name: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor]
) -> tuple[list[torch.Tensor], int, int]:
    """The tensors whose values an operation needs, and the fewest bytes it can read and write."""
    blind = name in FILLS or name.endswith("_like")
    read = [] if blind else [t for t in inputs if not any(t is o for o in outputs)]
    sizes = [list(map(bytes_of, tensors)) for tensors in (read, outputs)]
    if name in PICKS:
        (sizes[1] if name.endswith("_") else sizes[0]).pop(0)
    return read, sum(sizes[0]), sum(sizes[1])


def bytes_of(tensor: torch.Tensor) -> int:
    return min(tensor.numel(), extent(tensor.shape, tensor.stride())) * tensor.element_size()


def _is_ours() -> bool:
    """Whether the operation is part of emulating a launch, which a GPU would not need."""
    frame = sys._getframe(2)
    while (module := frame.f_globals.get("__name__", "")).startswith("torch") and frame.f_back:
        frame = frame.f_back
    return module.startswith(("helpers.emulation", "helpers.cuda.", "helpers.dsl."))


def _tensors(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _zeros_like_result(op: Any, args: Any, kwargs: Any) -> Any:
    place = _tensors(args)[0].device
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    return tree_map_only(
        torch.Tensor, lambda t: torch.zeros_like(t, device=place), op(*args, **kwargs)
    )
