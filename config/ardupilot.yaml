# ArduPilot's own DDS (AP_DDS). Under the vehicle's namespace, the fusion node reads
#   ap/imu/experimental/data and ap/navsat,
# or with source:=odometry, ap/{pose,twist,geopose}/filtered.
# It sends no GNSS velocity, barometer or compass.
# With DDS_USE_NS=1 the topics are under /ap/v<system id>: launch with vehicle:=ap/v2 for system 2.
/**:
  ros__parameters:
    bridge: ardupilot
