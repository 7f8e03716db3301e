"""`python -m waveproof`: the command, from the package."""

import signal
import sys

from . import _native

# Python's own handler would wait until the command has ended.
signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.exit(_native.command(_native.__file__, sys.argv[1:]))
