"""`cil-bench cite`: BibTeX for what a study uses."""
