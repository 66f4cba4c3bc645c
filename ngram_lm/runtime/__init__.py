"""Where and how work runs: compiled kernels, threads, temporary files and clusters."""
