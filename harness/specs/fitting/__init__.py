"""Fit a job that was written for a large site to the cluster at hand."""
