"""The HTTP application, apart from its routes."""
