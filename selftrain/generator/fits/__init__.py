"""Linear fits on one design, and their errors on rows that are left out."""
