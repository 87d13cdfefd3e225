"""Dormio: a framework for AI agents that remember."""
