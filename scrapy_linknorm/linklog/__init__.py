"""The link log, which says what became of each link."""
