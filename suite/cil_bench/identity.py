"""Stable names and seeds, derived from plain data."""

import hashlib
import json
import re


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def is_digest(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{20}", text))


def derive_seed(*purpose: object) -> int:
    """A 32-bit seed for one purpose, so that no random stream depends on how much another was used."""
    return int(digest(*purpose)[:8], 16)
