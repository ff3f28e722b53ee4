"""Learning any switched linear system from exact states, after Santana et al. (AAAI 2015)."""
