"""Marks the methods that answer CUDA's functions, and gives them their arguments."""

import ctypes
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

from ptxemu.errors import Dim3

Int32 = Annotated[int, "a C int or enum, whose word has nothing of use in its upper half"]
Handler = Callable[[Sequence[int]], int | None]
Method = TypeVar("Method", bound=Callable[..., int | None])


def answers(*names: str) -> Callable[[Method], Method]:
    """The method takes the function's first parameters. Returning None means cudaSuccess."""

    def mark(method: Method) -> Method:
        vars(method)["answers"] = names
        return method

    return mark


def handlers(owner: object) -> Iterator[tuple[str, Handler]]:
    for attribute, function in vars(type(owner)).items():
        for name in getattr(function, "answers", ()):
            yield name, _handler(getattr(owner, attribute))


def _handler(method: Callable[..., int | None]) -> Handler:
    kinds = [p.annotation for p in inspect.signature(method).parameters.values()]

    def handle(words: Sequence[int]) -> int | None:
        rest = iter(words)
        return method(*[_take(kind, rest) for kind in kinds])

    return handle


def _take(kind: Any, words: Iterator[int]) -> int | Dim3:
    word = next(words)
    if kind is Dim3:
        return word % 2**32, word >> 32, next(words) % 2**32
    return ctypes.c_int32(word).value if kind is Int32 else word
