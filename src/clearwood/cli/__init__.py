"""The clearwood command."""
