"""A folder of images and its labels, read into one listing."""
