"""From a corpus to the tables of a model: counting, smoothing and editing."""
