"""Batched rotations, poses, the pinhole camera and a depth rasteriser, in torch."""
