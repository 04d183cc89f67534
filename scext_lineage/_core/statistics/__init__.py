"""Curves and tests: sums for groups of cells, and what follows from them."""
