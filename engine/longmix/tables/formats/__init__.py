"""One reader for each file format. Each returns columns, and leaves their typing to the shared rules."""
