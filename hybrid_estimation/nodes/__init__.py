"""ROS 2 nodes: convert, call, publish. The only importer of rclpy."""
