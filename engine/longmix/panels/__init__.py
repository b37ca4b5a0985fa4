"""One spec fitted to each biomarker of a long table."""
