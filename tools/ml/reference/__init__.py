"""Reference points on a map of classes: how they were drawn, and what they say about it."""
