"""Extractors of links and assets, on the one resolver."""
