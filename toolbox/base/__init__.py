"""Names, paths, feedback and other things that every part needs. Nothing here holds arrays."""
