"""`python -m mambamap_ros.cli`"""

from mambamap_ros.cli.app import main

main()
