"""Does the world move in the images as the poses say? If not, the rig, a topic, the clock or the pose is wrong."""
