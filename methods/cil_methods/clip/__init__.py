"""Methods that classify by the names of the classes, through a CLIP's text tower."""
