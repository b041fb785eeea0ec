"""Builds what every format shows, as plain text: the tables, and the sentences around them."""
