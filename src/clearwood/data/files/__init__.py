"""Reading table files into typed frames."""
