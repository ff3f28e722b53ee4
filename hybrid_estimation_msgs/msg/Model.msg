# A whole aircraft model, so that the learner and the tracker need no shared files.

std_msgs/Header header  # for a candidate, the stamp of the last point that it was fitted to
string model_id         # the name that estimates quote
string[] mode_names     # such as straight, left, right
string json             # the text of the model file; the fields above only repeat it
