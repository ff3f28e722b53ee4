# Which manoeuvre the aircraft is flying, given every fix so far.

std_msgs/Header header   # stamp of the fix
string model_id          # the model that gave this estimate
string[] mode_names      # such as straight, left, right
float64[] probabilities  # 0 to 1, one for each name; they sum to 1
string mode              # the likeliest name
float64 trust            # 0 to 1: the weight of the learned automaton against its guard-less partner
float64 misfit           # no unit: grows when the model stops explaining the fixes
