"""The server of the visual editor. The page's source is in `editor/` at the top of the repository."""
