"""Named columns of any type, from a file or a frame, and how they become a matrix."""
