"""Whether a message speaks of reminders."""

import re
from importlib.resources import files

ASKS = re.compile(files(__package__).joinpath("asking.txt").read_text("utf-8"), re.IGNORECASE | re.VERBOSE)
