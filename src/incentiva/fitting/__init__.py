"""From a table of past choices to a fitted model."""
