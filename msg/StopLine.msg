# A line across one lane or more, at which traffic stops or gives way.

# Two stop lines have the same id only if they are the same line.
uint64 id

# Confidence, from 0 to 1.
float32 score

# Metres, in the frame of the map's header.
geometry_msgs/Point[] points
