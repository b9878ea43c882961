"""This machine: programs, subprocesses, the cache, images."""
