"""Modes, guards and the model file."""
