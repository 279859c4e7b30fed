"""Streams replayed through a model, and scenarios to replay."""
