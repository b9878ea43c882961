"""A small TFJob controller that follows Kubeflow's, for runs that have no registry to pull that from."""
