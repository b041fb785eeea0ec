"""Turns image files into arrays of bytes, whatever their orientation, bit depth or transparency."""
