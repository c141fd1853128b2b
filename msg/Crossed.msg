# A stop line or a crossing on a lane.

uint64 id

# The distances along the lane at which its centre line enters and leaves it. For a stop line they are equal.
float32 start
float32 end
