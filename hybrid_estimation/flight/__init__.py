"""Samples, tracks, windows, frames and geodesy."""
