"""One check to a file. Each has a NAME, and a function `check` of an examination."""
