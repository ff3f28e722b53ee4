# The parameters that are most often changed, at their defaults. Copy this file, edit it and pass it
# as params_file:=. One section serves every node, under any namespace. A misspelt name is reported
# with the nearest one, and `ros2 param describe` gives the unit and range of each.
/**:
  ros__parameters:
    # fusion: topics are found on the graph unless named here; "none" leaves a sensor out.
    imu_topic: ""
    fix_topic: ""
    mag_topic: ""
    gnss_delay: auto          # s by which a fix is older than its stamp; auto learns it
    declination: auto         # degrees east; auto uses the magnetic model, or learns it
    mount_yaw: 0              # degrees by which the IMU is turned; also mount_roll, mount_pitch
    antenna_forward: 0        # m from the IMU to the antenna; also antenna_left, antenna_up
    pose_rate: 50             # Hz of the odometry topic
    map_frame: map
    body_frame: base_link

    # tracker
    horizon: 10               # s that a forecast looks ahead
    forecast_period: 0.5      # s between forecasts

    # learner: the model changes unasked only if you turn on one of the first two.
    relearn_period: 0         # s of new flight between relearns; 0 is never
    accept_candidates: false  # vet the online learner's automata, and use those that are better
    modes: auto               # number of modes
    held_out: 0.2             # share of each flight that judges a new model
    flight_points: 18000      # points kept as the flight so far: 30 minutes at 10 Hz

    # The only folders that services read and write. Empty ones are under ROS_HOME.
    store: ""
    model_folder: ""
    log_folder: ""
