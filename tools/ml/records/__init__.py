"""The records that a model learns from: predictors, targets, samples and how they were drawn."""
