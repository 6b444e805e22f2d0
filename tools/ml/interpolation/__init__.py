"""Where models meet interpolation: support for it, a linear trend, residuals, and the baselines."""
