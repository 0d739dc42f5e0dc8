"""Environment variables that put other Vulkan layers beside the hook, and MangoHud's log."""

import csv
import json

import support
from support import display

VKCUBE = ("--width", "64", "--height", "64", "--present_mode", "0")


def validation() -> display.Environment:
    """The validation layer, with its checks of synchronization. It prints to standard output."""
    display.require_manifest("explicit_layer.d/VkLayer_khronos_validation.json")
    return {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}


def odd_gpu(user: support.OrdinaryUser, oddity: str) -> display.Environment:
    """The layer of tests/vulkan/odd_gpu.c, which lists the oddities."""
    layer = {"name": "VK_LAYER_FENCELINE_odd_gpu", "type": "GLOBAL", "api_version": "1.3.0",
             "library_path": str(user.copy(support.program("libodd_gpu.so"))),
             "implementation_version": "1", "description": "A stand-in for other GPUs"}
    manifest = user.home / "odd_gpu.json"
    manifest.write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    manifest.chmod(0o644)
    return {"VK_LAYER_PATH": str(user.home), "VK_INSTANCE_LAYERS": layer["name"], "ODD_GPU": oddity}


def mangohud(user: support.OrdinaryUser, *options: str) -> display.Environment:
    """MangoHud, logging every frame into the user's home from its first second on."""
    display.require_manifest("implicit_layer.d/MangoHud*.json")
    logging = (f"output_folder={user.home}", "autostart_log=1", "log_interval=0")
    return {"MANGOHUD": "1", "MANGOHUD_CONFIG": ",".join(logging + options)}


def mangohud_log(user: support.OrdinaryUser) -> list[dict[str, str]]:
    """The frames of the only log, which begins with two lines about the machine."""
    (path,) = (path for path in user.home.glob("*.csv") if not path.stem.endswith("_summary"))
    return list(csv.DictReader(path.read_text().splitlines()[2:]))
