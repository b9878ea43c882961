"""The TensorFlow programs that the bundled specs run."""
