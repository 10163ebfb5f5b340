"""Fits a matching model to a folder of people, and calibrates it to a site."""
