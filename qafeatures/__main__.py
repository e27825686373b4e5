import sys

from qafeatures.commands import main

if __name__ == "__main__":
    sys.exit(main())
