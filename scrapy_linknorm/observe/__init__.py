"""What a request carries, and what a fetch gave."""
