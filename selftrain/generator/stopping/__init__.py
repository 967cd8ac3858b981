"""Rules that pick a round from the data alone, and how they are scored."""
