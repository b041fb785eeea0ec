"""The cache that all studies on a machine share: decoded images, pretrained weights and frozen features."""
