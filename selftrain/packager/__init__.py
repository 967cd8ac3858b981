"""From checked tables to the dataset's folder."""
