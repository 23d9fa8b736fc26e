"""tfrtool against its peers, on one machine in one run. See docs/performance.md."""
