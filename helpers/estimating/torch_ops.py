"""Notices a contender's torch operations, and keeps them from changing the caller's tensors."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# These only describe or reserve memory, and start nothing on a GPU.
FREE = {"set_", "lift_fresh", "_unsafe_view", "resize_", "empty", "empty_like", "empty_strided"}
FREE |= {"new_empty", "new_empty_strided"}
# These would take a CPU minutes at full size, so they give zeros.
HEAVY = {"mm", "bmm", "addmm", "baddbmm", "convolution", "_int_mm"}
HEAVY |= {"_scaled_dot_product_flash_attention_for_cpu"}

Notice = Callable[[str, list[torch.Tensor], list[torch.Tensor], bool], None]


class TorchWatch(TorchDispatchMode):
    """`notice` is given each operation's name, inputs and outputs, and whether it was run."""

    def __init__(self, notice: Notice) -> None:
        super().__init__()
        self._notice = notice
        self._originals: dict[tuple[Any, ...], tuple[torch.Tensor, torch.Tensor]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        if op.is_view or name in FREE or torch.Tag.inplace_view in op.tags or _is_ours():
            return op(*args, **kwargs)
        given = dict(zip((a.name for a in op._schema.arguments), args, strict=False)) | kwargs
        changed = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        targets = _tensors([given.get(parameter) for parameter in changed])
        if name.rstrip("_") in HEAVY:
            result = targets[0] if targets else _zeros_like_result(op, args, kwargs)
        else:
            for tensor in targets:
                key = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
                if key not in self._originals:
                    self._originals[key] = tensor.detach(), tensor.clone()
            result = op(*args, **kwargs)
        self._notice(name, _tensors(given), _tensors(result), name.rstrip("_") not in HEAVY)
        return result

    def restore(self) -> None:
        while self._originals:
            tensor, original = self._originals.popitem()[1]  # the latest first
            if tensor.shape == original.shape:  # an empty `out=` has been resized
                tensor.copy_(original)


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
