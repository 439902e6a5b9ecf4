import sys

from incentiva.cli import main

if __name__ == "__main__":
    sys.exit(main())
