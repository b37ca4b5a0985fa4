"""The REST service, its workers and the command line."""
