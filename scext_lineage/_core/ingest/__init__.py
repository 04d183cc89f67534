"""Placing new cells among those of a reference."""
