"""Results of format version 1, read as the present version.

Each tool has a module of its name with `from_version_1(adata, result)`. It gets the stored result, and changes its
`entry` and `params`, fills `groups`, and puts in `obs`, `obsm` and `obsp` whatever the file lacks or holds in another
form. It runs at every read, so it must be quick, and it never changes `adata` or the tables in it.
"""
