"""Published data sets, read in the layout that their makers gave them."""
