"""Waiting for other threads, with no result that depends on how long they take."""

import threading
import time

# It turns a hang into a failure, and no load comes near.
HANG_SECONDS = 120


def eventually(holds):
    """False if holds() never becomes true."""
    deadline = time.monotonic() + HANG_SECONDS
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.001)
    return holds()


def during_next_wait(workspace, action):
    """Starts a thread that calls action() once the workspace waits for the device."""
    before = workspace.counters().waits

    def watch():
        eventually(lambda: workspace.counters().waits > before)
        action()

    thread = threading.Thread(target=watch)
    thread.start()
    return thread
