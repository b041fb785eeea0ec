"""Linear, cosine and prototype heads."""
