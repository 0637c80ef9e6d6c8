"""What the tests of the gate share."""
