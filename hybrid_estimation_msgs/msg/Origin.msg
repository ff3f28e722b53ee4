# The place on Earth where x, y and z are zero.

bool known         # false for a local frame that is not tied to the Earth
float64 latitude   # degrees on WGS 84
float64 longitude  # degrees on WGS 84
float64 altitude   # m, on the datum of the fixes
