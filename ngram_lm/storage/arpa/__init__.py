"""ARPA text files."""
