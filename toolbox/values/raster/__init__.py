"""Maps and stacks, with what is known about each layer."""
