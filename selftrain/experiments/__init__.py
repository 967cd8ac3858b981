"""Findings, figures and claims, from the published tables and configs alone.

Each module beside `questions.py` and `survey.py` is one experiment, named as its figure is.
"""
