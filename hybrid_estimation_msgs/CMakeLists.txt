cmake_minimum_required(VERSION 3.20)
project(hybrid_estimation_msgs)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/Learn.action
  msg/MobilityEstimate.msg
  msg/Model.msg
  msg/ModePosterior.msg
  msg/Origin.msg
  msg/SwitchForecast.msg
  msg/TrackPoint.msg
  msg/TrajectoryWindow.msg
  srv/FitMobility.srv
  srv/LoadModel.srv
  srv/Relearn.srv
  srv/Rollback.srv
  srv/SaveModel.srv
  DEPENDENCIES geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
