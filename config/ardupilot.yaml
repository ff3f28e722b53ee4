# ArduPilot's own DDS (AP_DDS). Under the vehicle's namespace, the fusion node reads
#   ap/imu/experimental/data and ap/navsat,
# or with source:=odometry, ap/{pose,twist,geopose}/filtered, which needs geographic_msgs.
# It sends no GNSS velocity, barometer or compass.
/**:
  ros__parameters:
    bridge: ardupilot
    # With DDS_USE_NS=1 and several vehicles, name this one's topics:
    # sensor_namespace: /ap/v2
    # imu_topic: /ap/v2/imu/experimental/data
    # fix_topic: /ap/v2/navsat
