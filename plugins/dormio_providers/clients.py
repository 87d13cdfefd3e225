"""Telling providers' classes apart."""


def is_a(value: object, *classes: str) -> bool:
    """`isinstance` by name, since importing a provider's package takes a second and it may be missing."""
    return any(base.__name__ in classes for base in type(value).__mro__)
