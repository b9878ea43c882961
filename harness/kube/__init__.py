"""Requests to a Kubernetes API server, and watches on it."""
