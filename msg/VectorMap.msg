# The road around the vehicle at one moment.

# Capture time, and the vehicle frame: x forward, y left.
std_msgs/Header header

# The vehicle's pose in a frame that is fixed to the world, at the header's stamp.
string fixed_frame
geometry_msgs/Pose ego_pose

# Length and width of the mapped box in metres. It is centred on the vehicle.
float32 range_x
float32 range_y

# The cameras whose images were used.
string[] cameras

# How many earlier frames were fused into this one.
uint32 memory_frames

MapElement[] elements
