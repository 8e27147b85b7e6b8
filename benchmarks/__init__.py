"""CPU time and memory of the plugin beside its peers. Run ``python -m benchmarks``."""
