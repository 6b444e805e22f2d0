"""Seeded generators of the data that the benchmarks work on."""
