"""Speed against peers that are timed in the same run. See docs/speed.md."""
