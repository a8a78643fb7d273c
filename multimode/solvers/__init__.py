"""The iteration driver, row updates and constraints, and the one truncation routine."""
