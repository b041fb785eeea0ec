"""Parts that undo the bias towards new classes, which have far more images than the memory has of old ones."""
