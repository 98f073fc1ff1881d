"""From pose samples to a weighted belief."""
