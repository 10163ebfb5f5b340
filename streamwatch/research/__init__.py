"""Measuring accuracy, and training the bundled networks. Nothing that finds people needs it."""
