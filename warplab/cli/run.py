"""Run lessons without a browser, and fail at the first cell or experiment that does."""

import argparse

from warplab.cli._notebooks import add_time_limit, name_courses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="number or path; default: all")
    parser.add_argument("--save", action="store_true", help="store the outputs in the notebook")
    add_time_limit(parser)


def run(arguments: argparse.Namespace) -> int:
    from helpers.modes import Mode
    from warplab import running

    lessons = [*map(running.find_lesson, arguments.lessons)] or running.lessons()
    name_courses(lessons)
    for path in lessons:
        notebook = running.run_notebook(
            running.read_notebook(path), path, Mode.STATIC, cell_seconds=arguments.cell_timeout
        )
        if arguments.save:
            running.write_notebook(notebook, path)
        print(f"{path.name}: ran{', and saved' if arguments.save else ''}.")
    return 0
