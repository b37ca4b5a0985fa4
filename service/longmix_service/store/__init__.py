"""The database: its schema, and every query. Nothing here knows HTTP or the queue."""
