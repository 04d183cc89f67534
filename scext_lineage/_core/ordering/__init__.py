"""Which way a process runs and how far along each cell is, found without a tree."""
