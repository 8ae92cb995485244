"""The opcode table. Each module of `ptxemu.instructions` adds its family to it."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Action
from ptxemu.syntax.tree import Unsupported

Decode = Callable[[Decoder], Action]

OPCODES: dict[str, list[tuple[Sequence[str], Decode]]] = defaultdict(list)


def opcode(
    *names: str, types: Sequence[str] = (), only: Sequence[str] = ()
) -> Callable[[Decode], Decode]:
    """Make a function the decoder of these opcodes; with `types`, only on those types. With
    `only`, it takes the forms that have one of those modifiers, ahead of any other decoder."""

    def register(decode: Decode) -> Decode:
        for name in names:
            OPCODES[name].insert(0 if only else len(OPCODES[name]), (only or types, decode))
        return decode

    return register


def decode(decoder: Decoder) -> Action:
    for types, function in OPCODES.get(decoder.name, ()):
        if not types or any(modifier in types for modifier in decoder.modifiers):
            action = function(decoder)
            decoder.finish()
            return action
    known = decoder.name in OPCODES
    raise Unsupported("it does not know this " + ("type" if known else "instruction"))
