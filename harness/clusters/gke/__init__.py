"""Google Kubernetes Engine, through its API alone."""
