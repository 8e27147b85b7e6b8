"""Recording each page from run to run, and sparing the downloads of those that are not due."""
