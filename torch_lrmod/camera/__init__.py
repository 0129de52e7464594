"""Following a moving camera."""
