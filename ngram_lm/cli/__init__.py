"""The command line. It parses options and prints; the library does the work."""
