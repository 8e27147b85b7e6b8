"""Pruning: skipping the kinds of view that bring no item. policy.py decides, and is pure."""
