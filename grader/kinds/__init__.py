"""The kinds of check. Each file states one, prepares its cases, and judges and explains them."""
