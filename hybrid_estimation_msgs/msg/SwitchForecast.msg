# When the present manoeuvre is expected to end.

std_msgs/Header header  # stamp of the fix that the forecast starts from
string model_id         # the model that gave this forecast
float64 horizon         # s looked ahead
float64 probability     # 0 to 1: that the mode changes within the horizon
float64 time            # s from the stamp to that change, if it comes
