"""Delivers the outbox's messages: the dispatcher, and a module for each kind of sink."""
