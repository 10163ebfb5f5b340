"""Accuracy and false alerts beside the comparison pipeline, and the papers' own protocols."""
