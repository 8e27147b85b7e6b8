"""The advice as a file, as text in the log, and as an HTML page."""
