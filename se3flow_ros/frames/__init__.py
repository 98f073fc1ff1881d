"""Rigid transforms in NumPy, and their history over time."""
