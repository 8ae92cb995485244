"""Makes one small mistake at a time in an answer, whether that is CUDA C++ or Python."""

import re
from dataclasses import dataclass

from pygments.lexers import CudaLexer, PythonLexer
from pygments.token import Comment, String

# The answers are formatted, so an operator has a space on each side. A pointer's * and a
# template's < do not.
BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "/", "%": "/", "^": "|"}
OPERATORS |= {"+=": "=", "*=": "+=", "/=": "-=", "&&": "||", "||": "&&", "and": "or", "or": "and"}
WORDS = {"max": "min", "maximum": "minimum", "reduce_max": "reduce_min", "True": "False"}
WORDS |= {new: old for old, new in WORDS.items()}
WORDS |= {"ceil": "floor", "ceildiv": "floordiv", "reduce_sum": "reduce_max", "exp2": "exp"}
WORDS |= {"swizzled": "padded", "__syncthreads": "__syncwarp"}

# kind -> (a pattern, the texts that may replace a match)
RULES = {
    "bound": [(rf"(?<= ){old}(?= )", [new]) for old, new in BOUNDS.items()],
    "operator": [
        *((rf"(?<= ){re.escape(old)}(?= )", [new]) for old, new in OPERATORS.items()),
        *((rf"\b{old}\b", [new]) for old, new in WORDS.items()),
        (r"(?<=Idx\.)x|(?<=Dim\.)x", ["y"]),
        (r"(?<=Idx\.)y|(?<=Dim\.)y", ["x"]),
    ],
    "start": [
        (r"-T\.infinity\(T\.float32\)", ["T.float32(0)", "T.float32(-1e30)"]),
        (r"(?<!-)T\.infinity\(T\.float32\)", ["T.float32(0)", "T.float32(1e30)"]),
        (r"T\.min_value\(T\.float32\)", ["0.0", "-1e30", "-T.infinity(T.float32)"]),
        (r'float\("-inf"\)|-math\.inf', ["0.0", "-1e30"]),
        (r" = \{\}(?=;)|(?<=float sum) = 0(?=;)", [""]),
    ],
}
NUMBER = r"(?<![\w.])(\d+)(\.\d+)?(?=f?\b)(?![.\d])"
# A line that is only a call, such as a barrier, a wait or a fill, or a guard that returns
STEP = r"(?m)^ +((?!return\b|for\b|if\b)[\w.]+(<\d+>)?\(.*\);?|if \(.*\) return;) *$"


@dataclass(frozen=True)
class Mutant:
    kind: str
    name: str  # the line's number and its new text
    code: str


def is_cuda(code):
    return code.startswith("%%cuda")


def mutants(code):
    """Each text that differs from `code` by one rule, in one place."""
    bare, found = _without_prose(code), {}

    def add(kind, start, end, text):
        changed = code[:start] + text + code[end:]
        number = code.count("\n", 0, start)
        line = changed.split("\n")[number].partition("  //" if is_cuda(code) else "  #")[0].strip()
        name = f"without {code[start:end]}" if kind == "dropped" else line
        found.setdefault(changed, Mutant(kind, f"{number + 1}: {name}", changed))

    for kind, rules in RULES.items():
        for pattern, texts in rules:
            for match in re.finditer(pattern, code):
                if bare[match.start() : match.end()].strip():
                    for text in texts:
                        add(kind, *match.span(), text)
    for match in re.finditer(NUMBER, bare):
        for step in (1, -1):  # a fraction is doubled and halved
            value = (float(match[0]) * 2**step or float(step)) if match[2] else int(match[0]) + step
            add("constant", *match.span(), str(value))
    for match in re.finditer(STEP, bare):
        add("dropped", *match.span(1), ";" if is_cuda(code) else "pass")
    return list(found.values())


def _without_prose(code):
    """`code` with spaces for its comments and strings, and for the lines that only declare."""
    lexer = CudaLexer() if is_cuda(code) else PythonLexer()
    bare = "".join(
        re.sub(r".", " ", text) if token in Comment or token in String else text
        for _, token, text in lexer.get_tokens_unprocessed(code + "\n")
    )
    return re.sub(r"(?m)^(%%|def ).*", lambda line: " " * len(line[0]), bare[:-1])
