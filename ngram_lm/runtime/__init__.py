"""What every loop stands on: compiled kernels, tasks on threads or a cluster, and flat arrays."""
