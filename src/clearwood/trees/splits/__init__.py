"""Criteria, and the scans that find one feature's best split."""
