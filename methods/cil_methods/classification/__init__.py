"""The classification loss, and rotations as extra labels."""
