"""Carrying a belief from frame to frame."""
