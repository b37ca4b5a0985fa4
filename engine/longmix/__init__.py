"""Mixed models for repeated biomarker measurements."""
