"""Old classes as Gaussians in feature space, and estimates of how they drift."""
