"""Can a hyperplane separate these classes? Decided in batches, and proved."""
