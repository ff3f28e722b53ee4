"""Fitting the automaton, offline and online."""
