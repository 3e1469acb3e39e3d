"""A study as a hospital exports it: files, images, slices, stacks, and the one stack that becomes the cine."""
