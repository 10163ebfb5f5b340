"""The tables of people, alerts and users in SQLite or PostgreSQL, and their migrations."""
