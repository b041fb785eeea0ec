"""Derives stable names and seeds from plain data."""

import hashlib
import json


def digest(*values: object) -> str:
    """Returns 20 hexadecimal digits that depend only on `values`, which must be fit for JSON."""
    text = json.dumps(values, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def derive_seed(*purpose: object) -> int:
    """Returns a 32-bit seed for one purpose, so that no random generator depends on how much another was used."""
    return int(digest(*purpose)[:8], 16)
