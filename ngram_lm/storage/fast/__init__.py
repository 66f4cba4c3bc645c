"""The default layout of `.nglm`: exact values, and an index for speed."""
