"""Changes the text of a graph, and keeps all that was not edited."""
