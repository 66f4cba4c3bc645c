"""The likeliest path through given alternatives: candidates, maps and word boundaries."""
