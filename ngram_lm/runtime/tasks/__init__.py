"""Where work runs: threads, a memory budget, temporary files and clusters."""
