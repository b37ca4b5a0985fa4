"""Child processes, where all heavy work runs: within time and memory limits, and unable to harm its parent."""
