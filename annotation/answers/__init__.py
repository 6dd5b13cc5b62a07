"""An annotator's queue, and the storing of their answers."""
