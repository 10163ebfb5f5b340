"""Rendered scenes and simulated cameras, for the demos, training and evaluation."""
