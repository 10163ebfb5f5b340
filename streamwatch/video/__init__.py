"""Files and cameras to upright frames, and which parts of them have changed."""
