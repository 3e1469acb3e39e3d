"""The process that holds torch and the readers on Slicer's behalf, and the messages that it exchanges."""
