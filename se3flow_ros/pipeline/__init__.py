"""Perceive, look, pick: the one path that the nodes and the command line share."""
