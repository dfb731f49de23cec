"""Waiting for other threads, with no result that depends on how long they take."""

import sys
import threading
import time
from contextlib import contextmanager

# It turns a hang into a failure, and no load comes near.
HANG_SECONDS = 120


def eventually(holds):
    """False if holds() never becomes true."""
    deadline = time.monotonic() + HANG_SECONDS
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.001)
    return holds()


@contextmanager
def during_next_wait(action):
    """Gives a function. After its call, action() runs as soon as this thread lets go of the GIL."""
    is_time = threading.Event()
    thread = threading.Thread(target=lambda: is_time.wait() and action())
    thread.start()
    interval = sys.getswitchinterval()
    # Python now never takes the GIL from a thread by force.
    sys.setswitchinterval(HANG_SECONDS)
    try:
        yield is_time.set
    finally:
        sys.setswitchinterval(interval)
        is_time.set()
        thread.join()
