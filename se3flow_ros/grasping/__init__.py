"""Grasps that suit every pose hypothesis."""
