"""Meshes and the prepared objects made from them."""
