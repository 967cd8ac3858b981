"""The published tables: their columns, how they are filled, and how they are read back."""
