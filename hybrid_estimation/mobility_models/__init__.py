"""Random mobility models and their EM, offline and online."""
