# The Smooth-Turn mobility model: curvature is held for a random time, then drawn anew.

std_msgs/Header header  # stamp of the last point used
float64 mu              # 1/m: mean of the curvature, left positive
float64 sigma           # 1/m: standard deviation of the curvature
float64 mean_duration   # s that one curvature is held, on average (lambda)
float64 duration_low    # s: lower end of the range that the data support for mean_duration
float64 duration_high   # s: its upper end; real flights often give a wide range
float64 noise           # 1/m: standard deviation of the measured curvature about the true one
uint64 samples          # count of curvature samples behind the estimate
