"""The built-in homework's checks. The engine loads them through assignment.toml."""
