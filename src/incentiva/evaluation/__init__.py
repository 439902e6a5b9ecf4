"""What logs show, and what a model expects: other policies, budgets and experiments."""
