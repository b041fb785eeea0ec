"""Copies the records of an output folder into MLflow. Only the process that runs the study does so, and no worker."""
