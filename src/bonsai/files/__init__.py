"""Data files as Arrow tables: CSV, TSV, Parquet and LibSVM. `docs/data-files.md` has the rules.

`delimited`, `parquet` and `libsvm` find a file's cells, `columns` decides what text means, and
`reader` joins the two. Arrow does the work on single cells.
"""
