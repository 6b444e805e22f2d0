"""What the page shows of a map, computed only where the user looks."""
