"""The parts of the model file; `model_file` puts them together."""
