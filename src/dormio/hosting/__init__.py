"""How plugins are admitted, ordered and run, and what the kernel lends them."""
