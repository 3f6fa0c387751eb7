import sys

from clearwood.cli.main import main

sys.exit(main())
