"""Scoring, predicting and generating, each written once for every storage."""
