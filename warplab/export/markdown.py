"""Markdown to HTML, as Lab reads it, except that a stray `<` or `$` is always just text."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from warplab.export.cleaning import KNOWN_TAGS, VOID_TAGS

_TAG = re.compile(r"""<(/?)(\w+)(?:\s+(?:open|[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]+)))*\s*/?>""")
_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,}).*?^ {0,3}\1|(`+)(?:[^\n]|\n(?!\n))+?\2", re.S | re.M)
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_ADDRESS = re.compile(
    r"""\]\(\s*<([^<>\n]+)>|\]\(\s*((?:[^\s()]|\([^\s()]*\))+)"""  # ![text](address)
    r"""|\bsrc\s*=\s*(?:"([^"]+)"|'([^']+)'|([^\s>]+))"""
    r"""|^ {0,3}\[[^\]\n]+\]:\s*(?:<([^<>\n]+)>|(\S+))""",  # [name]: address
    re.M | re.I,
)
# Beside a digit or inside spaces, a pair of dollars may be two prices, or a shell's variables.
_DOUBTFUL_MATHS = re.compile(r"\$([^\s$](?:[^$\n]*[^\s$\\])?)\$|\$ +([^$\n]*\\[a-zA-Z][^$\n]*) \$")
_PLAINLY_MATHS = re.compile(r".*[\\^].*|[a-zA-Z]{1,2}( ?[-+*/=<>_] ?[\w{}]+)*")
_FOLD = re.compile(r"<(/?)details\b[^>]*>", re.I)
_ANSWER_SUMMARY = re.compile(
    r"\s*<summary\b(?:(?!</summary>).)*?(answer|hint|solution|答案|解答|提示)", re.I | re.S
)


def _mask_code(source: str) -> str:
    """`source` with its code blanked out, so that a search finds only real tags."""
    return _CODE.sub(lambda found: " " * len(found[0]), source)


def _cut(source: str, spans: list[tuple[int, int]]) -> str:
    for start, end in reversed(spans):
        source = source[:start] + source[end:]
    return source


def addresses(source: str) -> list[tuple[int, int]]:
    """Where the addresses of images and links stand."""
    return [found.span(found.lastindex or 0) for found in _ADDRESS.finditer(_mask_code(source))]


def without_comments(source: str) -> str:
    return _cut(source, [found.span() for found in _COMMENT.finditer(_mask_code(source))])


def without_folded_answers(source: str) -> str:
    """Cut each `<details>` whose summary speaks of an answer or a hint."""
    masked, spans, depth, start = _mask_code(source), [], 0, 0
    for tag in _FOLD.finditer(masked):
        if depth:
            depth += -1 if tag[1] else 1
            if not depth:
                spans.append((start, tag.end()))
        elif not tag[1] and _ANSWER_SUMMARY.match(masked, tag.end()):
            depth, start = 1, tag.start()
    return _cut(source, spans + [(start, len(source))] * bool(depth))


def _raw_html(_: Any, tokens: Sequence[Token], index: int, __: Any, env: dict[str, str]) -> str:
    """Keep formatting tags that the cell also closes. `vector<float>` and scripts are text."""

    def judge(found: re.Match[str]) -> str:
        name = (found[2] or "").lower()
        paired = all(re.search(rf"<{slash}{name}\b", env["source"], re.I) for slash in ("", "/"))
        return (
            found[0]
            if name in VOID_TAGS or (name in KNOWN_TAGS and paired)
            else "&lt;" + found[0][1:]
        )

    return re.sub(f"{_TAG.pattern}|<", judge, tokens[index].content)


def _maths(display: bool) -> Callable[..., str]:
    def render(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        kind = "display" if display else "inline"
        span = f'<span class="math {kind}">{html.escape(tokens[index].content.strip())}</span>'
        return f"<p>{span}</p>" if tokens[index].block else span

    return render


def _doubtful_maths(state: StateInline, silent: bool) -> bool:
    """What the plugin left as text: `2$\\times$32` and `$ \\alpha $`, but not `$5-$10`."""
    found = _DOUBTFUL_MATHS.match(state.src, state.pos, state.posMax)
    if not found or not _PLAINLY_MATHS.fullmatch(tex := found[1] or found[2]):
        return False
    if not silent:
        state.push("math_inline", "math", 0).content = tex
    state.pos = found.end()
    return True


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"typographer": True})
    parser.enable(["table", "strikethrough", "smartquotes"])
    parser.use(amsmath_plugin)
    # "$5 and $10" and "$HOME or $PATH" are prose.
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
    )
    parser.inline.ruler.after("math_inline", "doubtful_maths", _doubtful_maths)
    for rule in ("math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(rule, _maths(display=True))
    parser.add_render_rule("math_inline", _maths(display=False))
    for rule in ("html_block", "html_inline"):
        parser.add_render_rule(rule, _raw_html)
    # `cleaning` judges links and images. This parser would turn an embedded SVG into text.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    return parser


_PARSER = _parser()


def to_html(source: str) -> str:
    return _PARSER.render(without_comments(source), {"source": source})
