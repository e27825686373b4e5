"""Studies of variants over several seeds: plan, run, report.

The stored format, the analysis and the report load no torch, and need no weights.
"""
