"""A real one-node Kubernetes cluster in private namespaces, with no Docker."""
