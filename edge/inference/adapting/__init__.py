"""Makes a model regular, so that all other code sees one picture as its input, and outputs of a fixed size."""
