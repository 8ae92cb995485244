"""Converts HTML with pandoc, through a syntax tree that the caller may rewrite."""

import json
import subprocess
from collections.abc import Callable, Mapping
from typing import Any

import pypandoc

from warplab.export import ExportError

Node = dict[str, Any]  # {"t": its type, "c": its content}
Rules = Mapping[str, Callable[[Any], list[Node] | None]]


def _run(text: str, *flags: str) -> str:
    command = [pypandoc.get_pandoc_path(), "--sandbox", "--preserve-tabs", "--wrap=none", *flags]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ExportError(f"pandoc failed: {done.stderr.strip()}")
    return done.stdout


def read(markup: str) -> Any:
    tree = json.loads(_run(markup, "--from=html-auto_identifiers", "--to=json"))
    return rewrite(tree, {"Span": _maths})


def _maths(content: list[Any]) -> list[Node] | None:
    if "math" not in (classes := content[0][1]):
        return None
    kind = {"t": "DisplayMath" if "display" in classes else "InlineMath"}
    return [{"t": "Math", "c": [kind, attribute(content[0], "tex")]}]


def write(tree: Any, *flags: str) -> str:
    return _run(json.dumps(tree), "--from=json", *flags)


def rewrite(tree: Any, rules: Rules) -> Any:
    """From the leaves up, replace each node by what its type's rule makes of its content."""
    if isinstance(tree, dict):
        return {key: rewrite(value, rules) for key, value in tree.items()}
    if not isinstance(tree, list):
        return tree
    result: list[Any] = []
    for item in (rewrite(item, rules) for item in tree):
        rule = rules.get(item.get("t", "")) if isinstance(item, dict) else None
        replacement = rule(item.get("c")) if rule else None
        result += [item] if replacement is None else replacement
    return result


def block(language: str, text: str) -> Node:
    return {"t": "RawBlock", "c": [language, text]}


def inline(language: str, text: str) -> Node:
    return {"t": "RawInline", "c": [language, text]}


def attribute(attributes: list[Any], name: str) -> str:
    """The value of `data-NAME`, from a node's [id, classes, pairs]."""
    pairs = dict(attributes[2])
    return pairs.get(name) or pairs.get(f"data-{name}", "")
