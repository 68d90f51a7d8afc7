"""The built-in drug reference, and reading drug names."""
