"""Telling new requests from known ones: fingerprints, aliases, and where they are kept."""
