"""Our own ideas for interpretable learners: prototypes straight from the backbone, and replay of patches."""
