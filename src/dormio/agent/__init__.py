"""The turn. `facade` has the public class, and `steps` reads from top to bottom."""
