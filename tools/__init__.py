"""What the build, the tests and the documentation site need. None of it is installed."""
