"""Reduced-rank regression, and predictors whose weights are a tensor train."""
