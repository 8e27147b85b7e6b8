"""Which rules a pair speaks for, and which of them to trust."""
