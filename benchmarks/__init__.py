"""Each script, run as `python -m benchmarks.NAME`, prints tables for docs/benchmarks.md."""
