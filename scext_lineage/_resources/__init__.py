"""Tables of ligands, receptors and targets: one small reader a format. Nothing here knows an AnnData."""
