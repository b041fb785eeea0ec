"""`cil-bench doctor`: tries a machine, or every node of a cluster."""
