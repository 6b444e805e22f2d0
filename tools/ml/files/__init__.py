"""The formats of model files and rule files."""
