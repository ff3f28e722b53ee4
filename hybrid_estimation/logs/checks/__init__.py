"""Checks that name what is wrong with a log, by holding its sensors against each other."""
