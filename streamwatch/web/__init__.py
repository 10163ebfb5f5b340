"""The operator's page and its JSON API."""
