"""Writing checks, and drawing their cases into a bank. Only staff have this package."""
