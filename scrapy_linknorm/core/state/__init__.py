"""Where a crawl keeps its state, and how its run stands. store.py is the back ends' interface."""
