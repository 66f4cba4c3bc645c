"""The small layout of `.nglm`: rounded values and codes of few bits, queried in place."""
