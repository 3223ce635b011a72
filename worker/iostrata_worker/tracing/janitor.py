"""Removes a trace instance once its owner has closed this process's input, or has been killed."""

import os
import sys
import time

sys.stdin.buffer.read()
# A killed owner's files of the instance are closed one after another, and until then it is busy.
for _ in range(300):
    try:
        os.rmdir(sys.argv[1])  # noqa: PTH106
    except FileNotFoundError:
        break
    except OSError:
        time.sleep(0.1)
