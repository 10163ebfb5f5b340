"""Pixels to faces and embeddings: detection, alignment, quality and the encoders."""
