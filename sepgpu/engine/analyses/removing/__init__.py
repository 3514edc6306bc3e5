"""The searches behind the rows to remove: planes that get few rows wrong, and cores."""
