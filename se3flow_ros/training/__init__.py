"""Training data and fitting for both flows."""
