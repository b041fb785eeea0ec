"""Stable names and seeds, derived from plain data."""

import hashlib
import json


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(*purpose: object) -> int:
    """A 32-bit seed for one purpose, so that no random stream depends on how much another was used."""
    return int(digest(*purpose)[:8], 16)
