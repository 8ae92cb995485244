"""Tells from a notebook's text which cells define a check, and which cells call one."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import lru_cache

from warplab.export import regions
from warplab.export.dependents import defined_names, statements, used_names

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


@lru_cache(maxsize=1024)
def declared(source: str) -> Mapping[str, str]:
    """The functions that `@exercise` makes checks of, each with the exercise that it names."""
    found = {}
    for node in _nodes(source):
        if isinstance(node, ast.FunctionDef):
            for call in node.decorator_list:
                if isinstance(call, ast.Call) and _called(call) == "exercise":
                    given = [*call.args, *(keyword.value for keyword in call.keywords)][:1]
                    name = given[0].value if given and isinstance(given[0], ast.Constant) else ""
                    found[node.name] = str(name)
    return found


@lru_cache(maxsize=1024)
def asserting(source: str) -> Set[str]:
    """The functions that are plain checks: they `assert`, or call a `require` of ours."""

    def demands(node: ast.AST) -> bool:
        is_call = isinstance(node, ast.Call) and _called(node).startswith("require")
        return is_call or isinstance(node, ast.Assert)

    functions = (node for node in statements(source) if isinstance(node, ast.FunctionDef))
    return {function.name for function in functions if any(map(demands, ast.walk(function)))}


def called(source: str) -> set[str]:
    """The last name of each function that running the cell calls."""
    return {_called(call) for call in _calls(source)}


def passes(source: str, answers: Collection[str], checks: Collection[str] | None = None) -> bool:
    """Whether the cell passes one of `answers` to one of `checks`.

    Without `checks`, to the likes of `checks.rows` or `check_rows`, which a module may define.
    """

    def is_check(call: ast.Call) -> bool:
        if checks is not None:
            return _called(call) in checks
        return bool(re.search(r"check|^challenge\.", ast.unparse(call.func), re.I))

    return any(
        isinstance(node, ast.Name) and node.id in answers
        for call in filter(is_check, _calls(source))
        for argument in (*call.args, *call.keywords)
        for node in ast.walk(argument)
    )


def asserts(source: str) -> bool:
    steps = [step for step in statements(source) if not isinstance(step, _DEFINITIONS)]
    found = any(isinstance(node, ast.Assert) for step in steps for node in ast.walk(step))
    return found or any(name.startswith("require") for name in called(source))


def tests(source: str, answers: Collection[str], checks: Collection[str]) -> bool:
    """Whether the cell calls one of `checks`, or checks one of `answers` in any other way."""
    if not called(source).isdisjoint(checks) or passes(source, answers):
        return True
    return asserts(source) and not used_names(source).isdisjoint(answers)


def functions(source: str) -> set[str]:
    """The functions, classes and libraries of kernels that the cell defines."""
    if regions.is_cuda(source):
        return set(defined_names(source))
    steps = statements(source)
    found = {step.name for step in steps if isinstance(step, ast.FunctionDef | ast.ClassDef)}
    lambdas = (s for s in steps if isinstance(s, ast.Assign) and isinstance(s.value, ast.Lambda))
    return found | {ast.unparse(target) for step in lambdas for target in step.targets}


def imports(source: str) -> str:
    """What later cells may need of a cell that is left out."""
    steps = [step for step in statements(source) if isinstance(step, ast.Import | ast.ImportFrom)]
    return "\n".join([*re.findall(r"^%load_ext [\w.]+", source, re.M), *map(ast.unparse, steps)])


def is_valid(source: str) -> bool:
    return len(statements(f"{source}\npass")) > 0


def only_defines(source: str) -> bool:
    return all(isinstance(step, (*_DEFINITIONS, ast.Assign)) for step in statements(source))


def _nodes(source: str) -> Iterator[ast.AST]:
    return (node for statement in statements(source) for node in ast.walk(statement))


@lru_cache(maxsize=1024)
def _calls(source: str) -> Sequence[ast.Call]:
    steps = (step for step in statements(source) if not isinstance(step, _DEFINITIONS))
    return [node for step in steps for node in ast.walk(step) if isinstance(node, ast.Call)]


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]
