"""From text to word ids to n-gram counts."""
