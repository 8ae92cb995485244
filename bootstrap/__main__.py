"""python -m bootstrap [EXTRA ...]"""

import signal
import sys
from pathlib import Path

from bootstrap import CannotInstall
from bootstrap.environment import Environment, say

signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    Environment(Path(__file__).resolve().parents[1]).prepare(sys.argv[1:])
except (CannotInstall, OSError) as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    say("\nInterrupted. Call ./run again, and it carries on.")
    sys.exit(128 + signal.SIGINT)
