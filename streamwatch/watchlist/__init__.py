"""The people to look for: enrolment, import and export, and the gallery that is searched."""
