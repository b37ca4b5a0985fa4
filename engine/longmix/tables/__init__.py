"""Tables: reading files, and the typing rules that every source shares."""
