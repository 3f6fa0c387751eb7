"""Files to typed frames: each format yields cells of text, and one set of rules types them."""
