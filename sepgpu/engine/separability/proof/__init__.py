"""The checker. It reads the user's own numbers, and imports nothing from the search."""
