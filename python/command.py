#!python
"""Starts the zcopy command that is inside the package."""

import os
import signal
import sys
from importlib.metadata import distribution

# Python ignores these signals, and a checked program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(str(distribution("zcopy").locate_file("zcopy/bin/zcopy")), sys.argv)
