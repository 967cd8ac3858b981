"""The report's evidence, from the published tables: one module for each section, and what they share.

The prose is in dataset_card/. `report.py` lists the sections.
"""
