# The lanes around the vehicle at one moment. The VectorMap with the same stamp has the lines that they name.

# Capture time, and the vehicle frame: x forward, y left.
std_msgs/Header header

# The vehicle's pose in a frame that is fixed to the world, at the header's stamp. Without a pose, the name is empty.
string fixed_frame
geometry_msgs/Pose ego_pose

Lane[] lanes
StopLine[] stop_lines
