"""Training on stored images of old classes."""
