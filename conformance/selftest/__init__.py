"""Tests of the gate itself."""
