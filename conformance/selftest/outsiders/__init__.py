"""Backends that wrap the reference: a faithful one, and some that are subtly wrong."""
