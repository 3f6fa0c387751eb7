"""Compiled kernels, threads, the processes of a cluster, and safe writing of files."""
