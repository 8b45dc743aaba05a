"""The bundled examples, one folder each."""
