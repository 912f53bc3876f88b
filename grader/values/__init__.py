"""Arguments and results as trees of typed leaves: sending, comparing and showing them."""
