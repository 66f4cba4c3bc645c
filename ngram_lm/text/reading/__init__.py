"""From files and Python objects to passages of text."""
