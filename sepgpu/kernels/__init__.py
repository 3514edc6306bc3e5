"""Array code: NumPy or CuPy for the LP search, JAX for the parts analysis."""
