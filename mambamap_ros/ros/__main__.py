"""`python -m mambamap_ros.ros --ros-args ...`"""

from mambamap_ros.ros.main import main

main()
