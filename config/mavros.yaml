# MAVROS 2, for PX4 or ArduPilot. Under the vehicle's namespace, the fusion node reads
#   mavros/imu/{data_raw,mag,static_pressure} and mavros/global_position/raw/{fix,gps_vel},
# or with source:=odometry, mavros/local_position/odom and mavros/global_position/gp_origin.
# Stream rates are set on the autopilot: ask for 50 Hz or more of IMU, and every GNSS fix.
/**:
  ros__parameters:
    bridge: mavros
