"""Searches recorded footage, and reports what it found."""
