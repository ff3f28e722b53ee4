"""Build with pip or colcon. colcon parses this script's standard output, so it prints nothing."""

import os
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

PACKAGE = "hybrid_estimation"
KERNELS = Extension(
    "*",
    [f"{PACKAGE}/kernels/*.pyx"],
    extra_compile_args=["-O3", "-g0", "-fno-math-errno"],
)
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}
NODES = (
    "fusion",
    "windowing",
    "learner",
    "online_learner",
    "tracker",
    "graph",
    "player",
    "recorder",
)
COMMANDS = [f"hybrid-estimation = {PACKAGE}.cli.main:main"]
if os.environ.get("AMENT_PREFIX_PATH"):  # without ROS, these names would only clutter PATH
    COMMANDS += [f"{node} = {PACKAGE}.nodes.executables:{node}" for node in NODES]

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Learns an aircraft's manoeuvres and their guards, then tracks and predicts it",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={
        PACKAGE: ["py.typed", "*.pyi"],
        f"{PACKAGE}.kernels": ["*.pyi"],
        f"{PACKAGE}.reporting": ["templates/*"],
    },
    ext_modules=cythonize([KERNELS], compiler_directives=DIRECTIVES, quiet=True),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/config", glob("config/*")),
        (f"share/{PACKAGE}/launch", glob("launch/*.launch.py")),
    ],
    install_requires=[
        "numpy>=1.26",
        "scipy>=1.11",
        "scikit-learn>=1.4",
        "threadpoolctl",
        "pyproj",
        "pandas>=2.1",
        "matplotlib",
        "tqdm",
        "contourpy",
        "jinja2",
        "joblib>=1.3",
        "plotly>=5.15",
        "rosbags>=0.11",
        "pyulog",
        "pymavlink",
        "pygeomag>=1.1",
    ],
    extras_require={"dask": ["distributed", "joblib>=1.4"]},
    entry_points={"console_scripts": COMMANDS},
    options={"build_ext": {"parallel": os.cpu_count()}},
    zip_safe=False,
)
