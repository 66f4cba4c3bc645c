"""Jobs that put a model to use."""
