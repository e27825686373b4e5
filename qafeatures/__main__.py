"""`python -m qafeatures`, which is the same as the `qafeatures` command."""

import os
import sys

if __name__ == "__main__":
    # Python puts the working folder first, where a downloaded numpy.py would replace the real one.
    if sys.path[0] == os.getcwd() and not sys.flags.safe_path:
        del sys.path[0]

    from qafeatures.commands import main

    sys.exit(main())
