"""Parsers for the small languages of one-liners."""
