"""A server extension that keeps nbgrader out of a learner's Lab.

Installing nbgrader gives every Lab a menu, a side panel and two buttons. In a course folder they
appear only once nbgrader has been configured. Any other Lab is left as it is.
"""

from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path

_ITS_PAGES = {"@jupyter/nbgrader", "@jupyter-notebook/lab-extension"}


def _is_unwanted(server: Any) -> bool:
    root = Path(server.root_dir)
    is_course = (root / "kernels").is_dir() and (root / "notebooks").is_dir()
    places = [root, Path.cwd(), *map(Path, jupyter_config_path())]
    is_configured = any(any(place.glob("nbgrader_config.*")) for place in places)
    return is_course and bool(_its_extensions(server)) and not is_configured


def _its_extensions(server: Any) -> list[Any]:
    extensions = server.extension_manager.extensions
    return [one for name, one in extensions.items() if name.startswith("nbgrader.")]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _link_jupyter_server_extension(server: Any) -> None:
    for extension in _its_extensions(server) if _is_unwanted(server) else []:
        extension.enabled = False


def _load_jupyter_server_extension(server: Any) -> None:
    settings = server.web_app.settings
    earlier = settings.get("page_config_hook")  # JupyterHub has one

    def without_nbgrader(handler: Any, page: dict[str, Any]) -> dict[str, Any]:
        page = earlier(handler, page) if earlier else page
        kept = [one for one in page["federated_extensions"] if one["name"] not in _ITS_PAGES]
        return page | {"federated_extensions": kept}

    if _is_unwanted(server):
        settings["page_config_hook"] = without_nbgrader
