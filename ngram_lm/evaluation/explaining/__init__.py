"""Where each token's probability comes from."""
