"""Programs that run under mpirun."""
