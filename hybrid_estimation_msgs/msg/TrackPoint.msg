# One point of the track, at the rate of the fixes. x is east, y north, z up. NaN marks what is not known.

std_msgs/Header header                   # stamp of the fix
int64 segment                            # label that changes at gaps, jumps and restarts
Origin origin                            # where the frame lies
geometry_msgs/Vector3 position           # m
geometry_msgs/Vector3 velocity           # m/s
geometry_msgs/Vector3 position_variance  # m^2
geometry_msgs/Vector3 velocity_variance  # m^2/s^2
float64 turn_rate                        # rad/s of the ground course, left positive
float64 bank                             # rad, left wing down positive
