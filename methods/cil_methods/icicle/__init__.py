"""ICICLE's regulariser and bias compensation. Its proximity initialisation is in `prototypes`."""
