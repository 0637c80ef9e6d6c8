"""The gate that every backend must pass. `docs/backends.md` explains it."""
