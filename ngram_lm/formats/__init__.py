"""Model files: ARPA and `.nglm`."""
