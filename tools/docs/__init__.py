"""The parts of the documentation that are made from the code. `mkdocs.yml` names the hooks."""
