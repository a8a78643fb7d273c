"""Small pieces that know nothing of tensors and that every room may use."""
