"""The TensorFlow programs that the bundled specs run."""

import gc
import os

# A pod's two streams are merged in no set order, and a failure is summed up by the log's last line.
os.dup2(1, 2)
# Importing TensorFlow makes a million objects and no garbage.
gc.set_threshold(100_000)
