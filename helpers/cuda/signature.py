"""Reads a kernel's name and parameters from its mangled name and its source."""

import ctypes
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from helpers.cuda.source import only_code, without_comments
from ptxemu.syntax.entries import Entry as Entry
from ptxemu.syntax.entries import entries as entries


@cache
def _demangler() -> Any:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    function.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p]
    return function


def demangle(symbol: str) -> str:
    """`_Z5scalePfi` gives `scale(float*, int)`. An extern "C" name stays as it is."""
    address = _demangler()(symbol.encode(), None, None, None) if symbol.startswith("_Z") else None
    if not address:
        return symbol
    text = ctypes.string_at(address).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return text.replace("(anonymous namespace)::", "").replace("CUtensorMap_st", "CUtensorMap")


def split_at_commas(text: str) -> list[str]:
    """Split a parameter list, keeping brackets of every kind whole."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<([") - (character in ">)]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip() not in ("", "void")]


def split_declaration(declaration: str) -> tuple[str, list[str] | None]:
    """`void f<2>(float*, int)` gives `f<2>` and the types; a bare name gives no types."""
    depth = 0
    for position in reversed(range(len(declaration) if declaration.endswith(")") else 0)):
        depth += (declaration[position] == ")") - (declaration[position] == "(")
        if depth == 0:
            name = declaration[:position].removeprefix("void ")
            return name, split_at_commas(declaration[position + 1 : -1])
    return declaration, None


def bare_name(name: str) -> str:
    """`ns::f<2>` gives `f`."""
    return name.partition("<")[0].rpartition("::")[2]


def templates(texts: Iterable[str]) -> dict[str, str]:
    """The name of each template kernel, and its template parameters."""
    attribute = r"\b__\w+__\s*\((?:[^()]|\([^()]*\))*\)"
    pattern = r"\btemplate\s*<([^;{}]+?)>[\w\s]*\b__global__\b[\w\s]*?(\w+)\s*\("
    return {
        name: " ".join(parameters.split())
        for text in texts
        for parameters, name in re.findall(pattern, re.sub(attribute, " ", only_code(text)))
    }


def parameter_names(name: str, count: int, texts: Iterable[str]) -> list[str]:
    """The names that the source gives the parameters, or their positions if a macro hides them."""
    pattern = rf"__global__[^;{{}}]*?\b{re.escape(bare_name(name))}\s*\(([^;{{}}]*)\)\s*\{{"
    for text in texts:
        for parameters in re.findall(pattern, without_comments(text)):
            declared = [re.sub(r"=.*|\[[^]]*\]", "", p) for p in split_at_commas(parameters)]
            words = [re.findall(r"\w+", parameter) for parameter in declared]
            if len(words) == count and all(len(parts) > 1 for parts in words):
                return [parts[-1] for parts in words]
    return [f"argument {position + 1}" for position in range(count)]
