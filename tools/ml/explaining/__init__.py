"""The work behind `ml.importance` and `ml.partial`."""
