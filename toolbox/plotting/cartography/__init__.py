"""Draws figures of maps. `composing` decides what a figure holds, and `drawing` puts that on a page."""
