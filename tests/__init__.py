"""Everything that is not conformance: input, errors, files, the process and the docs."""
