"""What users send and receive. The library, the API and the database share these classes."""
