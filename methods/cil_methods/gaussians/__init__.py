"""Methods that keep each class as a full Gaussian of embeddings: EFC++ and AdaGauss."""
