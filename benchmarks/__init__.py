"""Measurements on real photos. Run one with `python -m benchmarks.NAME DATA`; see docs/benchmarks.md."""
