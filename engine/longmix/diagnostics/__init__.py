"""How well a fitted model's assumptions hold: residuals, checks and influence."""
