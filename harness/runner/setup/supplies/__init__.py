"""Give a job what it mounts and reads: what the settings name and, under --fit, stand-ins for the rest."""
