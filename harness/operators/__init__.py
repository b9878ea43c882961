"""The operator under test: where it comes from, its installation, its readiness."""
