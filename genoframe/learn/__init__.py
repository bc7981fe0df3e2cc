"""The Pipeline, and what its steps are built from."""
