"""Waits to be told what to do. PROBE_EXIT ends it at once with that code, and PROBE_LINGER makes it ignore SIGTERM."""

import os
import signal
import sys

from probe import listen_in_background

print(f"TF_CONFIG={os.environ.get('TF_CONFIG', '')}")
if code := os.environ.get("PROBE_EXIT"):
    sys.exit(int(code))
# Process 1 of a container ignores the signals that it does not handle.
if not os.environ.get("PROBE_LINGER"):
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
listen_in_background(2222)
listen_in_background()
while True:
    signal.pause()
