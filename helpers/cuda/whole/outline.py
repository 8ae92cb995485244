"""The declarations of a file, found by tree-sitter, and the side that each is for."""

import difflib
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from helpers.cuda.whole import masking
from helpers.cuda.whole.macros import Macros

# The last two are from libraries whose headers are left out, and which include/ defines.
_MARKS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
_MARKS |= {"C10_HOST_DEVICE", "C10_DEVICE"}
_THREAD_CODE = re.compile(r"(?<![.>\w])(threadIdx|blockIdx)\s*\.|\b__sync(threads|warp)\b")
_OWN_INDEX = re.compile(r"\b(dim3|uint3)\b[^;()]*\b(threadIdx|blockIdx)\b|\b__device__\b")
_CONSTANT = re.compile(r"\s*(static\s+)?const(expr)?\s[\w\s]+\(\s*\w+\s*\)\s*;")  # const int n(m);
_EMPTY_CONSTRUCTOR = re.compile(r"[\w\s]+\(\s*(void\s*)?\)\s*\{\s*\}")
_NOT_PLAIN = ("qualified_identifier", "optional_parameter_declaration", "ERROR")
_ASSIGNMENT = re.compile(r"[^(]*\boperator\s*=\s*\(")
_CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_NAMES = ("identifier", "type_identifier", "field_identifier", "namespace_identifier")
_LANGUAGE = Language(tree_sitter_cuda.language())


class Kind(Enum):
    DEVICE = auto()  # or a mistake that may be in device code, which the compiler must see
    FUNCTION = auto()  # of the host
    VARIABLE = auto()  # of the host
    EITHER = auto()  # a type, a constant or a constexpr function
    MACRO = auto()  # used where a declaration could stand, and with no device code in it


@dataclass(frozen=True)
class Edit:
    """Put `text` in place of all from `start` to `end`, but for line ends and directives."""

    start: int
    end: int
    text: str = ""


@dataclass(eq=False)
class Declaration:
    """It reaches back to the end of the one before, since its first words may be masked."""

    file: str
    start: int
    first: int  # where its own text starts
    end: int
    kind: Kind = Kind.EITHER
    names: set[str] = field(default_factory=set)  # none: it counts without being named
    edits: list[Edit] = field(default_factory=list)  # that it needs if it stays
    host_members: list["Declaration"] = field(default_factory=list)  # that the edits take out
    promises: set[str] = field(default_factory=set)  # device functions with no body here
    is_sure: bool = True  # False if it did not parse, or could be any two words
    refusal: list[Edit] = field(default_factory=list)  # make a call of a host function an error

    @property
    def is_for_host(self) -> bool:
        return self.kind in (Kind.FUNCTION, Kind.VARIABLE)


class Outline:
    def __init__(self, file: str, code: str, macros: Macros, offset: int = 0) -> None:
        """`code` has no comments, and nothing within quotes. It starts at `offset` in `file`."""
        self._file, self._macros = file, macros
        code = " " * offset + code
        self._code = masking.blank(code, [(d.start, d.end) for d in masking.directives(code)])
        seen = masking.without_directives(code)
        self.unmatched = masking.unmatched_braces(seen)
        seen = masking.without_attributes(seen, macros.plain_attributes, macros.called_attributes)
        seen, self.scopes = masking.without_scopes(seen)
        seen = masking.with_macros_as_statements(masking.without_bodies(seen), macros.defined)
        self._seen = seen
        tree = Parser(_LANGUAGE).parse(re.sub(r"[^\0-~]", "_", seen).encode())
        self.declarations = list(self._each(tree.root_node.children, offset))

    def at(self, offset: int) -> Declaration | None:
        """The declaration that has started, and not ended, at `offset`."""
        index = bisect_left(self.declarations, offset, key=lambda found: found.end)
        return next(
            (d for d in self.declarations[index : index + 1] if d.first < offset < d.end), None
        )

    def _each(self, nodes: list[Node], start: int) -> Iterator[Declaration]:
        for node in nodes:
            if node.text != b";":
                yield self._declaration(node, start)
            start = node.end_byte

    def _declaration(self, node: Node, start: int) -> Declaration:
        text = self._code[start : node.end_byte]
        first = node.end_byte - len(text.lstrip())
        found = Declaration(self._file, start, first, node.end_byte, is_sure=not node.has_error)
        inner = _unwrapped(node)
        if _function_declarator(inner) and not _CONSTANT.fullmatch(text):
            self._function(found, inner)
        elif self._seen[node.start_byte : node.end_byte].replace(" ", "") == "0;":
            found.kind = Kind.DEVICE if self._is_marked(text) else Kind.MACRO
        elif inner.type.endswith("_statement"):  # perhaps after a } that came too soon
            found.kind = Kind.DEVICE
        else:
            self._type_or_variable(found, inner)
        has_stray_brace = any(
            start <= at < found.end and self._code[at] == "}" for at in self.unmatched
        )
        if has_stray_brace or "__global__" in self._macros.words_in(text):
            found.kind = Kind.DEVICE
        return found

    def _is_marked(self, code: str) -> bool:
        return not _MARKS.isdisjoint(self._macros.words_in(code))

    def _function(self, found: Declaration, node: Node) -> None:
        body = node.child_by_field_name("body")
        head = self._code[found.start : body.start_byte if body else found.end]
        found.names = _declared(node)
        if self._is_marked(head) or _lacks_its_mark(head, self._code[found.start : found.end]):
            found.kind, found.promises = Kind.DEVICE, set() if body else found.names
        elif {"constexpr", "consteval"} & self._macros.words_in(head):
            found.edits = [Edit(node.start_byte, node.start_byte, "__device__ ")]
        else:
            found.kind = Kind.FUNCTION
            if body and "::" not in head:
                parameters = _function_declarator(node) or node
                found.refusal = [
                    Edit(node.start_byte, node.start_byte, "__device__ "),
                    Edit(parameters.end_byte, found.end, " = delete;"),
                ]

    def _type_or_variable(self, found: Declaration, node: Node) -> None:
        found.names = _declared(node)
        text = self._code[found.start : found.end]
        type_ = node.child_by_field_name("type") or node
        body = type_.child_by_field_name("body")
        if body and type_.type in _CLASSES:
            self._members(found, body, _declared(type_))
        outside = text.replace(self._code[body.start_byte : body.end_byte], "") if body else text
        is_static = node.type == "field_declaration" and re.search(r"\bstatic\b", outside)
        if (node.type == "declaration" or is_static) and not self._is_marked(outside):
            head = outside.partition("=")[0]
            words = self._macros.words_in(head)
            is_const = "const" in self._macros.words_in(re.split(r"[(\[{]", head)[0].split("*")[-1])
            if is_const or words & {"constexpr", "texture", "surface"}:  # the last two are errors
                return
            if not body and not node.has_error:
                found.kind = Kind.VARIABLE
                found.is_sure &= type_.type != "type_identifier" or "=" in text or "*" in text
                return
            found.edits += [Edit(body.end_byte, found.end, ";")] if body else []
        if self._is_marked(text):
            found.kind = Kind.DEVICE

    def _members(self, found: Declaration, body: Node, class_names: set[str]) -> None:
        """Take out a class's host functions. Its data stay, so that it keeps its layout."""
        start, hosts = body.start_byte + 1, {}
        device_names: set[str] = set()
        for node in body.children[1:-1]:
            inner, text = _unwrapped(node), self._code[start : node.end_byte]
            first = node.end_byte - len(text.lstrip())
            member = Declaration(self._file, start, first, node.end_byte)
            if not _function_declarator(inner):
                self._type_or_variable(member, inner)
            elif not re.search(r"\bvirtual\b|=\s*(default|delete)\s*;", text):
                self._function(member, inner)
                member.names |= {"operator="} if _ASSIGNMENT.match(text) else set()
            found.promises |= member.promises
            found.host_members += [member] if member.is_for_host else member.host_members
            if member.is_for_host:
                hosts[member] = node
            else:
                found.edits += member.edits
                device_names |= member.names
            start = node.end_byte
        for member, node in hosts.items():
            found.edits += self._taken_out(member, node, class_names, device_names)

    def _taken_out(
        self, member: Declaration, node: Node, class_names: set[str], device_names: set[str]
    ) -> list[Edit]:
        """Where C++ would silently use something else in a host member's place, it is deleted."""
        text, cut = self._code[member.first : member.end], Edit(member.start, member.end)
        refusal = member.refusal if _has_plain_types(node, class_names) else []
        if re.match(r"[^(]*~|[^{]*\b(override|final)\b", text):
            return [cut]
        if not (constructed := member.names & class_names):
            has_stand_in = member.names & {*device_names, "operator="}
            return refusal if has_stand_in and refusal else [cut]
        if _EMPTY_CONSTRUCTOR.fullmatch(text):  # as the type of a __shared__ variable may have
            return [Edit(member.first, member.first, "__device__ ")]
        # With only deleted constructors, braces would still fill its fields in order.
        explicit = f"__device__ explicit {min(constructed)}(char (&)[{member.first}]) = delete;"
        return [*(refusal or [cut]), Edit(member.end - 1, member.end, explicit)]


def _has_plain_types(node: Node, class_names: set[str]) -> bool:
    """Whether a function's head names only built-in types and its own class, so that it compiles
    whatever else is left out."""
    if node.type == "type_identifier":
        return (node.text or b"").decode() in class_names
    if node.type in ("field_initializer_list", "compound_statement"):
        return True
    return node.type not in _NOT_PLAIN and all(
        _has_plain_types(child, class_names) for child in node.children
    )


def _lacks_its_mark(head: str, text: str) -> bool:
    """Whether a function was meant for the device, though its __global__ is missing or misspelt."""
    words = [word for word in masking.WORD.findall(head.partition("(")[0]) if word[0] == "_"]
    if any(difflib.get_close_matches(word, ["__global__", "__device__"], 1, 0.8) for word in words):
        return True
    return bool(_THREAD_CODE.search(text)) and not _OWN_INDEX.search(text)


def _unwrapped(node: Node) -> Node:
    """The declaration itself, without `template <...>`, `extern "C"` or `friend`."""
    while node.type in ("template_declaration", "linkage_specification", "friend_declaration"):
        if not node.named_children:
            break
        node = node.named_children[-1]
    return node


def _inner_declarator(node: Node) -> Node | None:
    if node.type in ("reference_declarator", "parenthesized_declarator", "attributed_declarator"):
        return node.named_children[0] if node.named_children else None
    return node.child_by_field_name("declarator") or node.child_by_field_name("name")


def _function_declarator(node: Node) -> Node | None:
    """The name and parameters, if `node` declares a function and not a pointer to one."""
    if node.type in ("type_definition", "alias_declaration"):
        return None
    part = node.child_by_field_name("declarator")
    while part and part.type not in ("function_declarator", "operator_cast"):
        part = _inner_declarator(part)
    name = part and _inner_declarator(part)
    is_pointer = name and name.type == "parenthesized_declarator" and b"*" in (name.text or b"")
    return None if is_pointer and node.type != "function_definition" else part


def _declared(node: Node) -> set[str]:
    """The names by which other code could use what `node` declares."""
    parts = [*node.children_by_field_name("declarator"), *node.children_by_field_name("name")]
    if node.type == "using_declaration" and all(c.type != "namespace" for c in node.children):
        parts = node.named_children[-1:]
    names = set()
    for part in parts:
        while part.type not in _NAMES and (inner := _inner_declarator(part)):
            part = inner
        if part.type in (*_NAMES, "primitive_type"):
            names.add((part.text or b"").decode())
    type_ = node.child_by_field_name("type")
    if type_ and type_.child_by_field_name("body"):
        names |= _declared(type_)
    if node.type == "enum_specifier" and (body := node.child_by_field_name("body")):
        names.update(*map(_declared, body.named_children))
    return names
