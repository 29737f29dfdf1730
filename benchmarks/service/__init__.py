"""How quickly the team service acknowledges a message, and reaches its first model call."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))  # The stand-ins know each other as `support`.
