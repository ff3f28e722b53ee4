# PX4 over uXRCE-DDS. Under the vehicle's namespace, the fusion node reads
#   fmu/out/{sensor_combined,vehicle_gps_position},
# or with source:=odometry, fmu/out/{vehicle_odometry,vehicle_local_position}.
# px4_msgs must be built from the branch that matches the firmware, and sourced.
# Stock firmware sends no barometer or compass. They are used if you add vehicle_air_data and
# vehicle_magnetometer to its dds_topics.yaml.
/**:
  ros__parameters:
    bridge: px4
