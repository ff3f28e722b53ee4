"""Synthetic flights with their truth."""
