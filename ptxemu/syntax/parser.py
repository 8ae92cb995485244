"""Parses a module's outline at once, and each function's body when it is first needed."""

import codecs
import math
import re

from ptxemu.datatypes import TYPES
from ptxemu.syntax.tree import (
    Body,
    BranchTargets,
    Function,
    Label,
    Module,
    Place,
    Register,
    Scope,
    Statement,
    Unsupported,
    Variable,
)

_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.S)
_OUTLINE = re.compile(
    rf"""\s*(?:
        \.file\s+(?P<number>\d+)\s+(?P<path>{_STRING})[^\n]*
      | \.(?:version|target|address_size)\b[^\n]*
      | \.section\b[^{{]*\{{[^}}]*\}}
      | (?:\.(?:visible|weak|extern)\s+)*\.(?P<kind>entry|func)\b(?P<header>[^{{;]*)(?P<end>[{{;])
      | (?P<declaration>\.[^;]*);
    )""",
    re.X,
)
_HEADER = re.compile(r"\s*(?:\(([^)]*)\))?\s*([\w$%]+)\s*(?:\(([^)]*)\))?(.*)", re.S)
_BRACE = re.compile(r"[{}]")
_ITEM = re.compile(
    r"""\s*(?:
        (?P<brace>[{}])
      | \.loc\s(?P<loc>[^\n]*)
      | (?P<label>[\w$%]+)\s*:(?!:)
      | (?P<directive>\.[^;]*);
      | (?:@\s*(?P<guard>!?\s*[\w$%]+)\s+)?
        (?P<opcode>[\w.:]+(?:\s+\.[A-Za-z][\w.:]*)*)(?P<operands>[^;]*);
      | ;
    )""",
    re.X,
)
_LOC = re.compile(r"\s*(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,]+")
_DECLARATION = re.compile(r"((?:\s*\.\w+(?:\([^)]*\)|\s+\d+\b)?)+)\s*([^=]*)(?:=(.*))?", re.S)
_DECLARATOR = re.compile(r"([\w$%]+)(?:<(\d+)>)?((?:\[\d*\])*)")
_SPACES = ("reg", "param", "global", "shared", "local", "const")


def parse_module(text: str) -> Module:
    text = _COMMENT.sub(lambda found: found[1] or "", text)
    module = Module(Scope(), {}, optimised=not re.search(r"\.target\b.*\bdebug\b", text))
    # Cooperative groups keep the state of tiles wider than a warp in the block's reserved KiB.
    module.scope.names["%reserved_smem_offset_1"] = Variable(
        "reserved", "shared", TYPES["b8"], 1024, 16
    )
    position = 0
    while found := _OUTLINE.match(text, position):
        position = found.end()
        if found["path"]:
            raw = codecs.escape_decode(found["path"][1:-1].encode())[0]
            module.files[int(found["number"])] = bytes(raw).decode(errors="replace")
        elif found["kind"]:
            body = None
            if found["end"] == "{":
                position = _closing_brace(text, position)
                body = text[found.end() : position - 1]
            _add_function(module.scope, found["kind"], found["header"], body)
        elif found["declaration"]:
            try:
                _declare(found["declaration"], module.scope)
            except Unsupported:
                continue  # a texture, say: only a kernel that names it is refused
    _expect_end(text, position)
    return module


def _expect_end(text: str, position: int) -> None:
    if rest := text[position:].strip():
        raise Unsupported(f"`{rest.splitlines()[0][:60]}` is not PTX that it can read")


def _closing_brace(text: str, position: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise Unsupported("a function has no closing brace")


def _add_function(scope: Scope, kind: str, header: str, body: str | None) -> None:
    if not (found := _HEADER.fullmatch(header)):
        raise Unsupported(f"a .{kind} has no name")
    results, name, parameters, directives = found.groups("")
    if body is not None or name not in scope.names:
        scope.names[name] = Function(
            name, kind == "entry", items(parameters), items(results), directives, body
        )


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _declare(text: str, scope: Scope) -> list[Variable]:
    found = _DECLARATION.fullmatch(text)
    words = re.findall(r"\.(\w+)", found[1]) if found else []
    space = next((word for word in words if word in _SPACES), None)
    type = next((TYPES[word] for word in words if word in TYPES), None)
    lanes = next((int(word[1]) for word in words if word in ("v2", "v4")), 1)
    declarators = (
        [_DECLARATOR.fullmatch("".join(d.split())) for d in items(found[2])] if found else []
    )
    if not (found and space and type and all(declarators)) or (space == "reg" and lanes > 1):
        raise Unsupported(f"it does not know the declaration `{' '.join(text.split())[:60]}`")
    # A kernel parameter's `.ptr .global .align 1` describes what it points to.
    aligned = re.search(r"\.align\s+(\d+)", found[1].partition(".ptr")[0])
    alignment = int(aligned[1]) if aligned else type.size * lanes
    initial = tuple(items(_BRACE.sub("", found[3] or "")))
    variables = []
    for name, family, dimensions in (d.groups() for d in declarators if d):
        if space == "reg" and family:
            scope.families[name] = int(family), type
        elif space == "reg":
            scope.names[name] = Register(next(scope.slots), type)
        else:
            count = math.prod(int(n or 0) for n in re.findall(r"\[(\d*)\]", dimensions))
            size = max(count * lanes, len(initial)) * type.size
            variables.append(
                Variable(name, space, type, size, alignment, initial, "extern" in words)
            )
            scope.names[name] = variables[-1]
    return variables


class _Locations:
    """Follows `.loc` directives. An `inlined_at` refers to the latest `.loc` of that place."""

    def __init__(self) -> None:
        self.current: tuple[Place, ...] = ()
        self._chains: dict[tuple[str, ...], tuple[Place, ...]] = {}

    def move(self, text: str) -> None:
        if not (found := _LOC.match(text)):
            raise Unsupported(f"it does not know the directive `.loc {text}`")
        here, caller = found.groups()[:3], found.groups()[3:]
        chain: tuple[Place, ...] = ((int(here[0]), int(here[1])),)
        if caller[0]:
            chain += self._chains.get(caller, ((int(caller[0]), int(caller[1])),))
        self._chains[here] = chain
        # Line 0 marks code that the compiler moved or merged: the line before is the best guess.
        self.current = tuple(place for place in chain if place[1]) or self.current


def parameters_of(function: Function, scope: Scope) -> list[Variable]:
    """Declare a function's parameters in `scope`."""
    return [variable for text in function.parameters for variable in _declare(text, scope)]


def parse_body(function: Function, module: Module) -> Body:
    scope = Scope(module.scope)
    parameters = parameters_of(function, scope)
    results = [variable for text in function.results for variable in _declare(text, scope)]
    if len(parameters + results) != len(function.parameters + function.results):
        raise Unsupported(f"{function.name} takes its parameters in registers")
    statements: list[Statement] = []
    locations = _Locations()
    text, position, label = function.body or "", 0, ""
    while found := _ITEM.match(text, position):
        position = found.end()
        if found["opcode"]:
            operands = _OPERAND.findall("".join(found["operands"].split()))
            guard = found["guard"] and "".join(found["guard"].split())
            opcode = "".join(found["opcode"].split())  # a modifier may stand apart
            statements.append(Statement(opcode, operands, guard, scope, locations.current))
        elif found["loc"]:
            locations.move(found["loc"])
        elif found["label"]:
            label = found["label"]
            scope.names[label] = Label(len(statements))
        elif found["brace"]:
            scope = scope.inner() if found["brace"] == "{" else scope.parent or scope
        elif directive := found["directive"]:
            if directive.startswith(".branchtargets"):
                targets = items(directive.removeprefix(".branchtargets"))
                scope.names[label] = BranchTargets(tuple(targets))
            elif not directive.startswith((".pragma", ".callprototype", ".calltargets")):
                _declare(directive, scope)
    _expect_end(text, position)
    statements.append(Statement("ret", [], None, scope, locations.current))
    return Body(parameters, results, statements)
