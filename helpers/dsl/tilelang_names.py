"""Names that mean one thing in Python and another in a TileLang kernel, or in its C++."""

import json
import re
from collections.abc import Mapping
from typing import Any

# C++'s keywords that Python allows as names, and what the generated CUDA itself needs.
_TAKEN_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
    decltype default delete do double dynamic_cast enum explicit export extern false float friend
    goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private
    protected public register reinterpret_cast requires short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true typedef typeid typename typeof
    union unsigned using virtual void volatile wchar_t xor xor_eq
    threadIdx blockIdx blockDim gridDim min max abs half half_t bfloat16_t uint uchar ushort
    float2 float4 int2 int4 uint1 uint2 uint4 int64_t expf exp2f logf log2f sqrtf fabsf
    NULL NAN INFINITY
"""
_TAKEN = frozenset(_TAKEN_WORDS.split())

# How Python, NumPy and torch refuse a value that exists only when the kernel runs.
_NOT_A_NUMBER = re.compile(
    r"operator to Expr"
    r"|\b(Buffer(Load)?|Var|Call|Cast|Add|Sub|Mul|Div|Floor(Div|Mod)|Min|Max|(Float|Int)Imm)\b"
)
_INSTEAD = {
    "max": "T.max(a, b), or T.reduce_max for a whole tile",
    "min": "T.min(a, b), or T.reduce_min for a whole tile",
    "maximum": "T.max(a, b)",
    "minimum": "T.min(a, b)",
    "sum": "T.reduce_sum",
    "float": "T.cast(x, T.float32)",
    "int": "T.cast(x, T.int32)",
}


def with_legal_names(func: Any) -> Any:
    """The IR, with `_` after each variable's name that C++ would refuse."""
    from tilelang import tvm

    graph = json.loads(tvm.ir.save_json(func))
    nodes = graph["nodes"]
    named = [n["data"] for n in nodes if n["type"] in ("tirx.Var", "tirx.SizeVar", "tirx.Buffer")]
    names = {nodes[fields["name"]]["data"] for fields in named}
    if not names & _TAKEN:
        return func
    for fields in named:
        if (name := nodes[fields["name"]]["data"]) in _TAKEN:
            while name in names:
                name += "_"
            fields["name"] = len(nodes)  # a node of its own, since equal strings share one
            nodes.append({"type": "ffi.String", "data": name})
    return tvm.ir.load_json(json.dumps(graph))


def advice_on_calls(error: Exception, statement: str, scope: Mapping[str, Any]) -> list[str]:
    """TileLang's own function for each one of Python's that `statement` may have failed in."""
    # Not at the top: importing TileLang installs the adapter, which imports this module.
    import tilelang.language as T

    if not _NOT_A_NUMBER.search(str(error)):
        return []
    advice = []
    for call in dict.fromkeys(re.findall(r"(?<![\w.])([A-Za-z_][\w.]*)\(", statement)):
        first, *attributes = call.split(".")
        function = scope.get(first)
        home = getattr(function, "__name__" if attributes else "__module__", None)
        name = attributes[-1] if attributes else getattr(function, "__name__", "")
        if home == "builtins" and name not in (*_INSTEAD, "abs", "round", "pow"):
            continue
        if home in ("builtins", "math", "numpy", "torch"):
            instead = _INSTEAD.get(name, f"T.{name}" if hasattr(T, name) else None)
            mend = f"Write {instead}." if instead else "Build it from T.exp, T.log and the like."
            advice.append(f"Python's {call} cannot take a value that the kernel computes. {mend}")
    return advice
