"""Training of prototypical parts, and what ICICLE adds to it."""
