"""Encoders, the head interface, and the network that joins them."""
