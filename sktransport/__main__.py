"""``python -m sktransport``."""

from sktransport.cli import main

if __name__ == "__main__":
    main()
