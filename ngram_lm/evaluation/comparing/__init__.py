"""Rankings of models, and how they read."""
