"""Additive models: a sum of terms, and a link that turns the sum into a prediction."""
