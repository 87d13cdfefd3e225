"""The routes, one area a module."""
