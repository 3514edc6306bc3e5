"""The checker. It reads the user's own numbers, and shares no code with the search."""
