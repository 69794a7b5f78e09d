"""Measurements on real photos: `python -m benchmarks.NAME DATA`. See docs/benchmarks.md."""
