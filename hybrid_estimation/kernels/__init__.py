"""Compiled arithmetic. No input or output, and no GIL."""
