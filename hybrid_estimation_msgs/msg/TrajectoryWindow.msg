# An unbroken run of n track points, as columns. Vectors are stored x, y, z, x, y, z...
# NaN marks what is not known.

std_msgs/Header header       # stamp of the last point
int64 segment                # label that changes at gaps, jumps and restarts
Origin origin                # where the frame lies
int64[] stamps               # n; ns, rising
float64[] position           # 3n; m
float64[] velocity           # 3n; m/s
float64[] position_variance  # 3n; m^2
float64[] velocity_variance  # 3n; m^2/s^2
float64[] turn_rate          # n; rad/s of the ground course, left positive
float64[] bank               # n; rad, left wing down positive
