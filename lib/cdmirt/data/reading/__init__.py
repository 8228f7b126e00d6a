"""The steps of `cdmirt.read`: load a `table`, decide its `roles`, then check and `build`."""
