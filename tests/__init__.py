"""A regular package, so that its helper modules come before any `tests` that a dependency installs."""
