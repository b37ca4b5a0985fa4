"""Mixed models with a linear predictor and rows that are not plainly normal: other families, and censoring."""
