"""Frames in, tracklets out: follows faces, and chooses their best views."""
