"""The formula language: text to expressions, and expressions to model terms. Nothing here reads data."""
