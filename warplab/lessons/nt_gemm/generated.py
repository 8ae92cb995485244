"""NineToothed's generated Triton, rewritten by rule into something that a person can read."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from helpers.course.listings import Listing
from helpers.dsl.ninetoothed_adapter import generated_triton


def _plain_tree(kernel: Any) -> ast.FunctionDef:
    text = generated_triton(kernel).replace("ninetoothed_", "").replace("triton.language", "tl")
    text = re.sub(r"\b(\w+)_pointers\b", r"\1_pointer", text)
    return next(node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _conditions(mask: ast.expr) -> Iterator[ast.expr]:
    if isinstance(mask, ast.BinOp) and isinstance(mask.op, ast.BitAnd):
        yield from _conditions(mask.left)
        yield from _conditions(mask.right)
    elif not isinstance(mask, ast.Constant):
        yield mask


def mask_lengths(kernel: Any) -> list[int]:
    """The number of comparisons in each mask, as generated."""
    keywords = (node for node in ast.walk(_plain_tree(kernel)) if isinstance(node, ast.keyword))
    return [len(list(_conditions(node.value))) for node in keywords if node.arg == "mask"]


def _split_constant(node: ast.expr) -> tuple[ast.expr, int]:
    """`x + 3 - 1` as (x, 2)."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(int(value))):
            rest, constant = _split_constant(left)
            return rest, constant + (value if isinstance(sign, ast.Add) else -value)
    return node, 0


class _Simplifier(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(0), ast.Mult()) | ast.BinOp(_, ast.Mult(), ast.Constant(0)):
                return ast.Constant(0)
            case ast.BinOp(ast.Constant(0), ast.Add(), right):
                return right
        rest, constant = _split_constant(node)
        if constant == 1 and isinstance(rest, ast.BinOp) and isinstance(rest.op, ast.FloorDiv):
            size, offset = _split_constant(rest.left)
            if offset == -1:
                return _expression(f"tl.cdiv({ast.unparse(size)}, {ast.unparse(rest.right)})")
        return ast.BinOp(rest, ast.Add(), ast.Constant(constant)) if constant else rest

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Subscript(ast.Tuple(items), ast.Constant(int(index))):
                return items[index]
        return node


class _Namer(ast.NodeTransformer):
    """Gives each load and store's positions and mask a name, and a line of their own."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        action = ast.unparse(node.func)
        keywords = {keyword.arg: keyword for keyword in node.keywords}
        if action not in ("tl.load", "tl.store") or "mask" not in keywords:
            return node
        address, edges = ast.unparse(node.args[0]), []
        tensor = address.partition("_pointer")[0]
        for condition in _conditions(keywords["mask"].value):
            edge = rf"(.*tl\.arange.*) < ({tensor}_size_(\d))"
            if found := re.fullmatch(edge, ast.unparse(condition)):
                name = "ijlmn"[int(found[3])]
                self.lines.append(f"{name} = {found[1]}")
                address = address.replace(found[1], name)
                edges.append(f"({name} < {found[2]})")
        self.lines.append(f"pointers = {ast.unparse(_expression(address))}")
        self.lines.append(f"mask = {' & '.join(edges) or None}")
        node.args[0], keywords["mask"].value = ast.Name("pointers"), ast.Name("mask")
        if action == "tl.store":
            return node
        self.lines += [f"{tensor}_tile = {ast.unparse(node)}", ""]
        return ast.Name(f"{tensor}_tile")


def _lines(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, ast.For):
            yield ""
            yield f"for {ast.unparse(statement.target)} in {ast.unparse(statement.iter)}:"
            yield from (f"    {line}".rstrip() for line in _lines(statement.body))
            yield ""
            continue
        namer = _Namer()
        text = ast.unparse(namer.visit(statement))
        yield from namer.lines
        yield from text.splitlines()


def readable_triton(kernel: Any) -> Listing:
    """The kernel with short names, folded constants, and masks cut down to the matrices' edges.

    The comparisons that are left out test numbers of tiles, which the grid and the loop keep in
    range as long as the tensors' shapes agree.
    """
    tree = _Simplifier().visit(_plain_tree(kernel))
    lines = list(_lines(tree.body))
    text = "\n".join(lines)

    def is_needed(line: str) -> bool:
        name, _, value = line.partition(" = ")
        unused = re.fullmatch(r"\w+_index_\d", name) and text.count(name) == 1
        return not line or (name != value and not unused)

    by_tensor: dict[str, list[str]] = {}
    for parameter in tree.args.args:
        tensor = re.sub(r"_(pointer|size_\d|stride_\d)$", "", parameter.arg)
        by_tensor.setdefault(tensor, []).append(ast.unparse(parameter))
    head = ["@triton.jit", f"def {tree.name}("]
    head += [f"    {', '.join(names)}," for names in by_tensor.values()]
    body = [f"    {line}".rstrip() for line in lines if is_needed(line)]
    return Listing("\n".join([*head, "):", *body]), "python")
