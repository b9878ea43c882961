"""What dashboards and people read, rendered from a verdict."""
