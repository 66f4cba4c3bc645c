"""Output files and streams."""
