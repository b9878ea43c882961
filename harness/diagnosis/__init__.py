"""From a record to a cause. Pure functions."""
