"""`python -m bonsai`."""

from bonsai.cli import main

main()
