"""What each subcommand does. `cli` imports one only when it runs."""
