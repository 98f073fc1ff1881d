"""The loops over poses, points and pixels, which Numba compiles. See docs/speed.md."""
