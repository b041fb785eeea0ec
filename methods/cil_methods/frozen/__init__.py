"""Methods that stop training the backbone."""
