"""Describes the values that a hyperparameter search may try. `schedule/search/` runs the search."""
