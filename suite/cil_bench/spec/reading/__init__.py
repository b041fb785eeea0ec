"""Reads a spec: its YAML, what it extends, `--set` and its matrix. It checks the values against their types."""
