"""A consumer's state: checkpoints in a folder or an object store."""
