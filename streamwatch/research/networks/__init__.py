"""Trains and quantises the detector, the aligner and the encoder."""
