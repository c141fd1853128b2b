# One lane, as far as it can be followed.
# A distance along it counts from its point nearest to the vehicle, in metres, and is negative before that point.

uint8 DIRECTION_UNKNOWN=0
# Traffic goes the way that the centre line does.
uint8 DIRECTION_FORWARD=1

# Two lanes have the same id only if they are the same lane.
uint64 id

# Whether the vehicle is in it. True for one lane at most.
bool ego

# From 0 to 1.
float32 confidence

# One of the constants above.
uint8 direction

# Metres, in the frame of the map's header, and the lane's width at each point.
geometry_msgs/Point[] centre
float32[] widths

# Each side in stretches, from the lane's start to its end, without gaps. Left is as seen along the centre line.
LaneSide[] left
LaneSide[] right

# The ids of the lanes that branch off this one, and of the one that it runs into at its end.
uint64[] successors

# In their order along the lane. The ids are those of a StopLine, and of a MapElement that is a crossing.
Crossed[] stop_lines
Crossed[] crossings
