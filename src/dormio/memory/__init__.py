"""Writing, forgetting, recalling and sleeping. `facade` has the public class."""
