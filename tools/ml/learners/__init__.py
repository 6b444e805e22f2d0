"""The learners: a module for each, behind the protocol in `protocol.py`."""
