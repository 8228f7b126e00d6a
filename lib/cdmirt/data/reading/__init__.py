"""The steps of `cdmirt.read`. Each takes what the one before it returns.

1. Load a table: `files` and `rfiles` call the libraries, and `table` finds the header.
2. Decide each column's role: `qmatrix` for Q, and `roles`, with `matching` and `times`.
3. Check every cell and build the data set: `build`, with `scoring`.
"""
