"""What became of each link: stats, log lines, signals and the link log."""
