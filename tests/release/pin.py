"""Pins a release: `python -m tests.release.pin VERSION`, in a checkout of it.

VERSION/course.tar.xz   the course folder as a learner holds it, with only the notebooks' code
VERSION/names.json      each importable module, its public names, and their parameters

The folder is an archive so that no search and replace, and no formatter, can bring it up to date.
"""

import ast
import io
import json
import sys
import tarfile
from pathlib import Path

import nbformat

HERE = Path(__file__).parent
PACKAGES = ("helpers", "ptxemu", "chipmodel", "warplab")


def code_only(path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in notebook.cells:
        cell.outputs, cell.execution_count = [], None
    return nbformat.writes(notebook).encode()


def pack_course(root, target):
    with tarfile.open(target, "w:xz") as archive:
        for folder in ("notebooks", "kernels", "recordings", "solutions"):
            for path in sorted((root / folder).rglob("[!.]*.*")):
                if "__pycache__" not in path.parts:
                    content = code_only(path) if path.suffix == ".ipynb" else path.read_bytes()
                    member = tarfile.TarInfo(str(path.relative_to(root)))
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def parameters(function):
    """The positional ones in order, then "*" and those that need their name."""
    arguments = function.args
    named = [argument.arg for argument in arguments.kwonlyargs]
    return " ".join([argument.arg for argument in arguments.args] + (named and ["*", *named]))


def public_names(body, prefix=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            is_function = isinstance(node, ast.FunctionDef)
            yield prefix + node.name, parameters(node) if is_function else ""
            if not is_function:
                yield from public_names(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not prefix:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            stored = [name for target in targets for name in ast.walk(target)]
            for name in stored:
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    if name.id == "__all__":
                        yield from ((listed, "") for listed in ast.literal_eval(node.value))
                    elif not name.id.startswith("_"):
                        yield name.id, ""


def index(root):
    modules = {}
    for path in sorted(path for package in PACKAGES for path in (root / package).rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        if parts[-1] != "__main__":
            name = ".".join(parts).removesuffix(".__init__")
            modules[name] = dict(public_names(ast.parse(path.read_text()).body))
    return modules


if __name__ == "__main__":
    folder = HERE / sys.argv[1]
    folder.mkdir(exist_ok=True)
    pack_course(Path.cwd(), folder / "course.tar.xz")
    lines = [
        f"{json.dumps(name)}: {json.dumps(names)}" for name, names in index(Path.cwd()).items()
    ]
    (folder / "names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
