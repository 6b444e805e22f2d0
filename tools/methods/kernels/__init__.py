"""The code that numba compiles."""
