"""An index of every n-gram in a corpus: building it, and asking it about phrases and texts."""
