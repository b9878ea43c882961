"""From a record, or text, to a cause. Nothing here asks a cluster anything."""
