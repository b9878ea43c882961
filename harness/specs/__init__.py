"""Test specs: their schema, and loading them."""
