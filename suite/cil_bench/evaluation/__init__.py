"""Accuracy and explanation stability, measured where no part can look."""
