"""Penalties that hold the network near its teacher, which is its own copy from the end of the previous task."""
