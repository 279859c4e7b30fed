"""What every exact learner shares: validation, ids, windows, rollback and files."""
