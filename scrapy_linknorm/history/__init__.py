"""What is known of each page from run to run. skipping/recrawl.py decides by it."""
