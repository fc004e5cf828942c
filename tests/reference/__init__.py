"""Plain NumPy, straight from the equations, that shares nothing with the package."""
