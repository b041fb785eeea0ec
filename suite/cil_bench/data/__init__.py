"""Sources of images, their split into tasks, decoding and augmentation."""
