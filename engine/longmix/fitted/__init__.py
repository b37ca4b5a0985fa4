"""What every kind of fitted model stores, and the interface through which questions reach it."""
