"""A model as SQL, Python or ONNX that takes raw columns and answers as the model does."""
