"""``python -m hybrid_estimation``."""

import sys

from hybrid_estimation.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
