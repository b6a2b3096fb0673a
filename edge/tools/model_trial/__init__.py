"""`edge model try`: runs a model with each plausible preprocessing, and says which gives the best results.

`trial.py` runs the `candidates` on the `samples`. `merit.py` rates each result, and `verdict.py` chooses. `report.py`,
`text.py` and `sheet.py` present the outcome.
"""
