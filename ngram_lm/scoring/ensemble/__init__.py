"""Mixes a word model with class models and a cache, by weights that depend on the history."""
