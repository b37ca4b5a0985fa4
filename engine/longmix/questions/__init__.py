"""Questions to a fitted model. None of them changes it."""
