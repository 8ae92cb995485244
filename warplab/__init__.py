"""The course and its command: lessons, their checks, benchmarks, handouts and headless runs."""

import helpers  # noqa: F401  (it gives moved modules their earlier names, some of them in here)
