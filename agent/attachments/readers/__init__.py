"""A reader for each format of file. Each gives a `Content`, and runs in the worker."""
