"""Scores a user's own stopping rules and procedures, on the trials of the dense engine."""
