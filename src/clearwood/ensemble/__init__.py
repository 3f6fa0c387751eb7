"""Trees and ensembles as data: their arrays, their readable view and the model file."""
