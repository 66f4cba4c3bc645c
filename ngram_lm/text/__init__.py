"""From files and Python objects to tokens and word ids."""
