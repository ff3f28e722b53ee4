# Where the environment and the built workspace live. Sourced by the scripts beside it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# A sourced ROS wins over the wheels. Each gets its own environment, as their binaries do not mix.
venv=$root/.venv${ROS_DISTRO:+-$ROS_DISTRO}
workspace=$venv/workspace

activate() {
  export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
  # Without cached bytecode every node takes seconds to start. Keep it, but out of the sources.
  if [ -n "${PYTHONDONTWRITEBYTECODE:-}" ]; then
    unset PYTHONDONTWRITEBYTECODE
    export PYTHONPYCACHEPREFIX=$venv/bytecode
  fi
  [ -z "${ROS_DISTRO:-}" ] || return 0
  export AMENT_PREFIX_PATH=$venv${AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}
  export CMAKE_PREFIX_PATH=$venv${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  local folder
  for folder in "$venv"/lib/python3*/site-packages/ros_*.libs "$venv/lib"; do
    [ ! -d "$folder" ] || export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  done
}
