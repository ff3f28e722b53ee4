# colcon stops at the first package.xml that it meets, and would miss the nested messages package.
build: &both
  base-paths: [., hybrid_estimation_msgs]
graph: *both
info: *both
list: *both
test: *both
