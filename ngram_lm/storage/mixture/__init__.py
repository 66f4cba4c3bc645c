"""A mixture of models: its parts side by side, or merged into one back-off model."""
