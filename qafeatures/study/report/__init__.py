"""A study's results as notes, tables, plots and a page.

Only `rendering` and `plots` import matplotlib, which takes longer than reading most studies.
"""
