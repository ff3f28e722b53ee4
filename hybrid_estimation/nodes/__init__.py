"""The ROS 2 nodes: convert, call, publish. Nothing else imports rclpy."""
