"""An ensemble in one `.nglm` file: its models whole, and its own arrays."""
