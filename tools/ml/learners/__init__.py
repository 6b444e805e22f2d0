"""The methods that learn a model from records."""
