"""CSV tables: their layout, their cells, and what their columns mean."""
