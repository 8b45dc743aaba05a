"""The Kennedy-O'Hagan model: log densities, their gradients, and predictions."""
