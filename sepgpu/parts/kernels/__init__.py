"""JAX array code for the parts analysis. Call it inside `scope.computing_on(device)`."""
