"""A private ROS graph on localhost, with a probe node, for the node tests and benchmarks."""

import ctypes
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import rclpy
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from hybrid_estimation.nodes.domains import free_domain, localhost_only
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import fill_point
from hybrid_estimation.nodes.places import NAMESPACE
from hybrid_estimation_msgs import msg

PATIENCE = 90.0  # s; only a failure ever waits this long
DEEP = QoSProfile(depth=10_000)
_LIBC, _SET_PARENT_DEATH_SIGNAL = ctypes.CDLL(None), 1


def until(condition, what="", patience=PATIENCE):
    """The first true value of ``condition()``."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what or condition}")
        time.sleep(0.01)
    return value


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def executable(name):
    return str(Path(get_package_prefix("hybrid_estimation"), "lib", "hybrid_estimation", name))


def command(name, namespace=NAMESPACE, **parameters):
    words = [executable(name), "--ros-args", "-r", f"__ns:={namespace}"]
    for key, value in parameters.items():
        words += ["-p", f"{key}:={value}"]
    return words


class Rig(ExitStack):
    """Leaving it stops all that it started. ROS_HOME and TMPDIR are ``folder``."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.store = self.folder / "hybrid_estimation" / "hybrid_estimation"
        before = dict(os.environ)
        self.callback(lambda: (os.environ.clear(), os.environ.update(before)))
        os.environ.update(localhost_only(), ROS_DOMAIN_ID=str(free_domain()), ROS_HOME=str(folder))
        os.environ["TMPDIR"] = str(folder)
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("probe", namespace=NAMESPACE, context=context)
        self.callback(self.node.destroy_node)
        self.reports = {}
        self._clients, self._points, self._started = {}, None, 0
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._report, 50)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(self.node)
        ending = threading.Event()

        def spin():
            while not ending.is_set():
                executor.spin_once()

        thread = threading.Thread(target=spin)
        thread.start()
        self.callback(lambda: (ending.set(), executor.create_task(lambda: None), thread.join()))

    def graph(self, *names, namespace=NAMESPACE, **settings):
        """Run these nodes in this process."""
        return self.enter_context(Graph(names, settings, namespace=namespace))

    def start(self, words):
        """Run a process in a group of its own. Its ``output()`` is what it has printed."""
        self._started += 1
        path = self.folder / f"process_{self._started}.txt"
        with path.open("w") as stream:
            process = psutil.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                cwd=self.folder,
                preexec_fn=_detach,
            )
        process.output = path.read_text
        self.callback(_stop, process)
        return process

    def listen(self, topic, kind, qos=DEEP, matched=True):
        """A list that grows by each message on the topic."""
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        if matched:
            until(lambda: self.node.count_publishers(self.node.resolve_topic_name(topic)), topic)
        return messages

    def publisher(self, topic, kind, qos=DEEP, subscribers=1, heard_by=None):
        """A publisher that has listeners. The node ``heard_by`` has matched it on its side too."""
        publisher = self.node.create_publisher(kind, topic, qos)
        until(lambda: publisher.get_subscription_count() >= subscribers, f"listeners on {topic}")
        if heard_by:
            until(lambda: publisher.topic_name not in self.call(f"{heard_by}/sync").message.split())
        return publisher

    def ask(self, service, kind=Trigger, **fields):
        """The future of a service call."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        until(self._clients[service].service_is_ready, service)
        return self._clients[service].call_async(kind.Request(**fields))

    def call(self, service, kind=Trigger, **fields):
        future = self.ask(service, kind, **fields)
        until(future.done, f"a reply from {service}")
        return future.result()

    def fly(self, track, *nodes):
        """Publish a track on ``track_point``, in step with these nodes."""
        if self._points is None:
            self._points = self.node.create_publisher(msg.TrackPoint, "track_point", DEEP)
        takers = len({"tracker", "windowing"} & set(nodes))
        until(lambda: self._points.get_subscription_count() >= takers, "listeners on track_point")
        for node in nodes:
            until(lambda node=node: self.call(f"{node}/sync").success, f"{node}'s inputs")
        message = msg.TrackPoint()
        for start in range(0, len(track), 200):
            for point in track[start : start + 200].points():
                self._points.publish(fill_point(message, point))
            for node in nodes:
                self.call(f"{node}/sync")

    def report(self, node, condition=lambda status: True, namespace=NAMESPACE):
        """The node's next diagnostic status that meets the condition, with ``facts`` as a dict."""
        name = f"{namespace}/{node}"
        self.reports.pop(name, None)

        def met():
            status = self.reports.get(name)
            return status if status and condition(status) else None

        try:
            return until(met)
        except TimeoutError:
            raise TimeoutError(f"the last report of {name} was {self.reports.get(name)}") from None

    def _report(self, array):
        for status in array.status:
            facts = {pair.key: pair.value for pair in status.values}
            self.reports[status.name] = Status(status.level != status.OK, status.message, facts)


class Status:
    def __init__(self, warns, message, facts):
        self.warns, self.message, self.facts = warns, message, facts

    def __repr__(self):
        return f"{self.message} {self.facts}"


def _detach():
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it as ignored
    _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGINT)  # so that a killed run leaves nothing


def _stop(process):
    if process.poll() is None:
        family = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        _, left = psutil.wait_procs([process, *family], timeout=15)
        for member in left:
            member.kill()
