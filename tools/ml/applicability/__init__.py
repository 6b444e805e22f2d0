"""Where a prediction is supported, and why."""
