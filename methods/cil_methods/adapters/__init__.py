"""Small sets of weights inside a backbone that stays frozen."""
