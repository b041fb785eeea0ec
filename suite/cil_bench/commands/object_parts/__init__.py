"""`cil-bench object-parts`: whether each prototype keeps to one part of the object, such as a bird's beak."""
