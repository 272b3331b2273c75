"""From a grid of text `cells` to a typed table, whatever file the cells came from.

`tidy` decides which rows are data, with `header` and `totals`. `columns` gives each column its
type, with `numbers` and `dates`.
"""
