"""What Numba cannot express, written as LLVM code that runs on any processor."""
