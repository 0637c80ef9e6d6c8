"""What `setup.py`, the `Makefile` and `conftest.py` share. None of it is installed."""
