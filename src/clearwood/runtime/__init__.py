"""The kernel decorator and its cache, threads, and safe writing of files."""
