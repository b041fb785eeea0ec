"""Resolves each entry under `methods` into a head, parts, a backbone and the settings of its training."""
