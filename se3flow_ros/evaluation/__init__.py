"""Errors against known poses, and pictures."""
