"""The kinds of model, and scoring, predicting and generating with any of them."""
