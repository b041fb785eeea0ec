"""Copies the result files into MLflow. Only the driver does so."""
