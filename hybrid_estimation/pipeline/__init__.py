"""The stages wired together, once, for the API, the command line and the nodes."""
