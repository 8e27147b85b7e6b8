"""What became of each link: stats, log lines and signals."""
