"""Where in a frame an object may be, with no prompt."""
