"""`cil-bench explain`: why a stored prototype model decided as it did."""
