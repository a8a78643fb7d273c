"""Every feature beside its fastest peer. Run with ``python -m benchmarks``."""
