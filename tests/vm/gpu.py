"""The simulated GPU in a guest: module/ is its driver, and gpu_load.c describes its workloads."""

import csv
from types import SimpleNamespace

import support
from vm import rig

MODULE = support.ROOT / "tests" / "vm" / "module"
MARKERS = "/sys/kernel/tracing/instances/fenceline-*/trace_marker"


def boot(owner, kernel, script, *, modules=(), programs=(), icount=True, **options):
    """rig.boot(), with `gpu_load` and `modprobe simulated_gpu` at hand."""
    return rig.boot(owner, kernel, script, modules=[kernel.build_module(MODULE), *modules],
                    programs=[support.program("gpu_load"), *programs], icount=icount, **options)


def scenario(name, processes, *, parameters="", options=""):
    """Script lines that record gpu_load into NAME.fln, and save the module's record as NAME.csv.

    `parameters` are the module's, and `options` the recorder's.
    """
    return f"""
        modprobe simulated_gpu {parameters}
        fenceline-record -o {name}.fln {options} -- gpu_load {" ".join(processes)}
        cat /proc/simulated-gpu >{name}.csv
        cat /proc/simulated-gpu-turns >{name}.turns.csv
        rmmod simulated_gpu
    """


def table(path):
    """The rows of one of the module's records, with the file's columns as attributes."""
    with open(path, encoding="utf-8") as file:
        return [SimpleNamespace(**{key: int(text) if text.lstrip("-").isdigit() else text
                                   for key, text in row.items()}) for row in csv.DictReader(file)]


def truth(path):
    """The module's record of jobs: {(context, seqno): job}."""
    return {(job.context, job.seqno): job for job in table(path)}
