"""What features build on: what each fetch gave, and skipping a request."""
