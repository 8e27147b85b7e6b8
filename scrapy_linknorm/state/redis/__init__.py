"""The store that workers share, and how it gets through what may happen to Redis."""
