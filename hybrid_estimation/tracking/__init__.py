"""The interacting multiple model tracker, its forecasts and its scores."""
