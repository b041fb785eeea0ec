"""Methods that stop or slow the backbone's training, and classifiers made from its embeddings."""
