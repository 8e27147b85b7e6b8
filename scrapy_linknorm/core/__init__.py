"""The plugin that most users turn on: resolving, dropping and deduplicating links."""
