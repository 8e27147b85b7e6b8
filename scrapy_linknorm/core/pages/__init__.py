"""A response as a source of links: its link methods, its base and its encoding."""
