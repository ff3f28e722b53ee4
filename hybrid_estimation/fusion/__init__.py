"""The navigation filter: sensors in, attitude and track out."""
