"""Random changes to training images: crops, flips, colour jitter, AutoAugment, rotation and cutout."""
