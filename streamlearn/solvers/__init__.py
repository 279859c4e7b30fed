"""Compiled solvers. They see arrays only."""
