"""What the hook adds to a Vulkan present and to a timed submit, and what it costs in frame rate."""

import functools
import statistics
import unittest

import harness
import support
from support import display, vulkan

ALONE = "alone"


def _time_calls(user: support.OrdinaryUser, env: display.Environment, option: str | None, *arguments: object) -> float:
    """The median of the times that vulkan_client prints, in microseconds."""
    command = (user.copy(support.program("vulkan_client")), *arguments)
    if option:
        log = user.home / "calls.fln"
        result = user.record(option, "-o", log, "--", *command, env=env)
        seen = "SELECT (SELECT count(*) FROM presents) + (SELECT count(elapsed_ns) FROM gpu_submissions)"
        if support.query_value(seen, log) < len(result.stdout.split()):
            raise RuntimeError("the hook missed calls, so their times would mean nothing")
    else:
        result = user.run(*command, env=env)
    return statistics.median(map(int, result.stdout.split())) / 1e3


def _compare_calls(context: harness.Context, title: str, option: str, user: support.OrdinaryUser,
                   env: display.Environment, *arguments: object) -> None:
    times = harness.interleave({name: functools.partial(_time_calls, user, env, chosen, *arguments)
                                for name, chosen in ((ALONE, None), (option, option))}, context.rounds)
    harness.report(title, "µs", times, ALONE)
    print(f"  The hook adds {statistics.median(a - b for a, b in zip(times[option], times[ALONE])):.2f} µs.")


def _frame_rate(user: support.OrdinaryUser, env: display.Environment, option: str | None, seconds: float) -> float:
    """vkcube's frames in a second, by the log of Mesa's overlay layer, which every contender has."""
    counts = user.home / "frames.txt"
    env = {**env, "VK_INSTANCE_LAYERS": "VK_LAYER_MESA_overlay",
           "VK_LAYER_MESA_OVERLAY_CONFIG": f"no_display=1,fps,fps_sampling_period=100,output_file={counts}"}
    command = ("timeout", seconds, display.require("vkcube"), *vulkan.VKCUBE)
    if option:
        user.record(option, "-o", user.home / "frames.fln", "--", *command, env=env, status=None)
    else:
        user.run(*command, env=env, status=None)
    header, *lines = (line.replace(" ", "").split(",") for line in counts.read_text().splitlines())
    counts.unlink()
    for log in user.home.glob("*.csv"):
        log.unlink()
    # MangoHud starts to log after a second, so only the last third counts.
    return statistics.median(float(line[header.index("fps")]) for line in lines[len(lines) * 2 // 3:])


def run(context: harness.Context) -> None:
    owner = unittest.TestCase()
    try:
        user = support.OrdinaryUser(owner)
        env = display.x11(owner, user)
        count = 5 if context.trial else 200
        _compare_calls(context, "A present that the driver ignores", "--frames", user,
                       {**env, **vulkan.odd_gpu(user, "windows")}, "time-presents", count)
        _compare_calls(context, "A submit with a fence", "--gpu-time", user, env, "time-submits", count)

        display.require_manifest("explicit_layer.d/VkLayer_MESA_overlay.json")
        seconds = 0.8 if context.trial else 1.8
        contenders = {ALONE: (env, None), "--frames": (env, "--frames"), "--gpu-time": (env, "--gpu-time"),
                      "MangoHud, logging": ({**env, **vulkan.mangohud(user)}, None),
                      "MangoHud, logging and hidden": ({**env, **vulkan.mangohud(user, "no_display")}, None)}
        rates = harness.interleave({name: functools.partial(_frame_rate, user, *how, seconds)
                                    for name, how in contenders.items()}, context.rounds)
        harness.report("vkcube at 64x64, uncapped", "frames/s", rates, ALONE)
    finally:
        owner.doCleanups()
