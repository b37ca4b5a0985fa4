"""`python -m longmix_service` is the `longmix` command."""

import sys

from longmix_service.cli import main

if __name__ == "__main__":
    sys.exit(main())
