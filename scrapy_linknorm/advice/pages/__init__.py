"""Are these two fetches one page? comparison.py has the one function that says so."""
