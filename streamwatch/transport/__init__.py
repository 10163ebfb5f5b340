"""Carries tracklets from workers to matchers: the wire format, acknowledged delivery and keys."""
