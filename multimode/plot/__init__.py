"""Arrays and labels in, Matplotlib figures out."""
