"""The rectified flow that samples an object's poses."""
