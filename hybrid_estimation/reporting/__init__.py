"""Pictures of flights and models."""
