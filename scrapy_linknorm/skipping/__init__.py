"""Who asks for a request to be skipped. dedupe/holding.py keeps and releases it."""
