"""One adapter per autopilot bridge, shared by log readers and nodes."""
