"""Methods that keep each class as a full Gaussian of embeddings: EFC++, AdaGauss, SLCA, DPCR and two parts of ours."""
