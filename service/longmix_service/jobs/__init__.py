"""The queue of fits, panels and bootstraps, and the workers that run them."""
