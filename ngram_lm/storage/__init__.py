"""The forms in which a model is kept. Each has a folder, and all share one interface."""
