"""Computes lazy maps block by block."""
