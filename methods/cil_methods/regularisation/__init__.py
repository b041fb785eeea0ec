"""Penalties that hold the network near its teacher."""
