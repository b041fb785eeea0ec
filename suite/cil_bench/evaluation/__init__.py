"""This package measures accuracy, drift and explanations, on images that no part can reach."""
