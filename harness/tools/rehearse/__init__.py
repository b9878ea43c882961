"""Rehearse a job: run it unbroken, then break it as a cluster would, and compare."""
