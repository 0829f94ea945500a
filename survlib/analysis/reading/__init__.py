"""From the cells of a file to checked columns and an outcome."""
