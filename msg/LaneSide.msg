# A stretch of a lane's left or right side. Only DASHED says that it may be crossed.

# A divider whose marking is not known.
uint8 UNKNOWN=0
uint8 SOLID=1
uint8 DASHED=2
# The road's edge.
uint8 KERB=3
# No line was found there.
uint8 VIRTUAL=4

# Distances along the lane.
float32 start
float32 end

# One of the constants above.
uint8 kind

# The id of the MapElement that it lies on. A virtual side has none, nor has one whose line is under min_score.
bool has_element
uint64 element

# The id of the lane beyond it, whose traffic may go the other way.
bool has_neighbour
uint64 neighbour
