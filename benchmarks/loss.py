"""The CPC loss beside cross-entropy and the plain equations: time, memory and a ResNet's step.

On a CPU it uses one thread unless a row says two. A GPU's files end in the name of the card.
"""

import argparse
import ctypes
import json
import math
import multiprocessing
import platform
import re
import sys
import time
from collections.abc import Callable
from functools import partial

import matplotlib
import torch
from _timing import RESULTS, median_seconds, save_table
from matplotlib.figure import Figure
from torch.nn.functional import cross_entropy, one_hot

from cpc._files import atomic_writer, write_text
from cpc._hardware import cpu_name
from cpc.losses import cpc_loss, reference_terms
from cpc.plots import STYLE

SHAPES = [(256, 10), (256, 100), (256, 1000), (256, 21_843), (64, 128_256)]
MEMORY_SHAPE = (2048, 50_257)
STEP_CLASSES = [16, 128, 512, 2048, 8192, 32_768]
PLAIN_LIMIT = 2048  # classes
RECORDS = RESULTS.parents[1] / "notebooks" / "results"  # chapter 5 plots the step times


def plain_loss(logits, target):
    return sum(reference_terms(logits, target)).mean()


def batch(N, C, device):
    torch.manual_seed(0)
    return torch.empty(N, C, device=device).normal_(0, 3), torch.randint(C, (N,), device=device)


def mixup(target, C):
    return 0.7 * one_hot(target, C) + 0.3 * one_hot(target.roll(1), C)


def both_passes(loss, logits, target):
    logits = logits.detach().requires_grad_()
    return lambda: torch.autograd.grad(loss(logits, target), logits)


def keep_memory_warm():
    """Stop glibc from returning freed tensors to the system, for every loss alike.

    Otherwise cross-entropy's time is mostly that of fetching pages, which flatters CPC's ratio.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # the option numbers of malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def card_bytes(device):
    return torch.cuda.get_device_properties(device).total_memory


def plain_fits(N, C, device):
    """The plain equations hold about six float32 tensors of pairs, and may have half a card."""
    return C <= PLAIN_LIMIT and (device.type == "cpu" or card_bytes(device) / 2 > 24 * N * C**2)


def seconds_each(jobs: dict[str, Callable], device: torch.device, budget=1.0) -> dict[str, float]:
    """Seconds a call. A quick job runs many times in a row, so that its caches are warm."""

    def run(job, calls):
        for _ in range(calls):
            job()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    calls = {}
    for name, job in jobs.items():
        run(job, 1)  # a first call may import modules and compile
        start = time.perf_counter()
        run(job, 1)
        calls[name] = math.ceil(0.02 / (time.perf_counter() - start))
    turns = {name: partial(run, job, calls[name]) for name, job in jobs.items()}
    times = median_seconds(turns, budget=budget)
    return {name: times[name] / calls[name] for name in jobs}


def milliseconds(seconds):
    return f"{1e3 * seconds:.2f}" if seconds < 0.1 else f"{1e3 * seconds:,.0f}"


def speed(device):
    rows = []
    for N, C in SHAPES:
        logits, target = batch(N, C, device)
        jobs = {"ce": both_passes(cross_entropy, logits, target)}
        jobs["cpc"] = both_passes(cpc_loss, logits, target)
        jobs["soft ce"] = both_passes(cross_entropy, logits, mixup(target, C))
        jobs["soft cpc"] = both_passes(cpc_loss, logits, mixup(target, C))
        times = seconds_each(jobs, device, budget=4)
        few, plain = 8 if C > 100 else N, None
        if plain_fits(few, C, device):  # timed apart, since it would empty the others' caches
            job = both_passes(plain_loss, logits[:few], target[:few])
            plain = seconds_each({"plain": job}, device)["plain"] * N / few
        rows.append(
            {
                "Batch × classes": f"{N} × {C:,}",
                "CE, ms": milliseconds(times["ce"]),
                "CPC, ms": milliseconds(times["cpc"]),
                "Plain, ms": milliseconds(plain) + "*" * (few < N) if plain else "–",
                "CPC / CE": f"{times['cpc'] / times['ce']:.1f}",
                "With soft targets": f"{times['soft cpc'] / times['soft ce']:.1f}",
                "Plain / CPC": f"{plain / times['cpc']:,.1f}" if plain else "–",
            }
        )
    return rows, (
        "forward and backward in a warm loop, float32 logits of standard deviation 3 "
        "(* timed on 8 rows and scaled to the batch)"
    )


def routes(device):
    N, C = 256, 1000
    logits, target = batch(N, C, device)
    absent = (target[:, None] + 1) % C
    cases = {
        "Class indices": (logits, target),
        "Half of the rows ignored": (logits, target.where(target % 2 == 0, -100)),
        "Probability targets": (logits, mixup(target, C)),
        "A `-inf` in every row": (logits.scatter(1, absent, -math.inf), target),
        "A `-1e9` in every row": (logits.scatter(1, absent, -1e9), target),
        "Standard deviation 70": (logits * 70 / 3, target),
        "float64": (logits.double(), target),
    }
    jobs = {name: both_passes(cpc_loss, *case) for name, case in cases.items()}
    times = seconds_each(jobs, device, budget=3)
    if device.type == "cpu":
        torch.set_num_threads(2)
        times |= seconds_each({"Class indices, two threads": jobs["Class indices"]}, device)
        torch.set_num_threads(1)
    rows = [
        {"Input": name, "CPC, ms": milliseconds(t), "Ratio": f"{t / times['Class indices']:.1f}"}
        for name, t in times.items()
    ]
    return rows, f"forward and backward of {N} × {C:,} logits, in float32 unless stated"


def peak_bytes(loss, device):
    """How far a fresh process's peak memory rises for the logits and both passes."""

    def peak():
        if device.type == "cuda":
            return torch.cuda.max_memory_allocated(device)
        import resource  # not on Windows

        usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return usage if sys.platform == "darwin" else 1024 * usage

    torch.set_num_threads(1)
    both_passes(loss, *batch(2, 10, device))()
    before = peak()
    both_passes(loss, *batch(*MEMORY_SHAPE, device))()
    return peak() - before


def memory(device):
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ce, cpc = (pool.apply(peak_bytes, (loss, device)) for loss in (cross_entropy, cpc_loss))
    row = {
        "Batch × classes": "{:,} × {:,}".format(*MEMORY_SHAPE),
        "CE, MiB": f"{ce / 2**20:,.0f}",
        "CPC, MiB": f"{cpc / 2**20:,.0f}",
        "CPC / CE": f"{cpc / ce:.2f}",
    }
    return [row], "peak memory of forward and backward, with the float32 logits"


def step(device, n_images):
    """Figure 3 of Cheng and Vasconcelos (2022): the time of a training step against C."""
    from torchvision.models import resnet34

    torch.manual_seed(0)
    model = resnet34().to(device)
    images = torch.randn(n_images, 3, 224, 224, device=device)
    points = []
    for C in STEP_CLASSES:
        model.fc = torch.nn.Linear(512, C, bias=False, device=device)
        with torch.no_grad():
            model.fc.weight *= 3 / model(images).std()
            logits = model(images)
        target = torch.randint(C, (n_images,), device=device)
        # A rate of zero does all the work of a step, and keeps the logits as they are.
        optimiser = torch.optim.SGD(model.parameters(), lr=0, momentum=0.9, weight_decay=5e-4)

        def one_step(loss, optimiser=optimiser, target=target):
            optimiser.zero_grad()
            loss(model(images), target).backward()
            optimiser.step()

        losses = {"ce": cross_entropy, "cpc": cpc_loss}
        if plain_fits(n_images, C, device):
            losses["plain"] = plain_loss
        steps = {name: partial(one_step, loss) for name, loss in losses.items()}
        alone = {name: both_passes(loss, logits, target) for name, loss in losses.items()}
        points.append(
            {"classes": C, "step": seconds_each(steps, device), "loss": seconds_each(alone, device)}
        )
    return points


def step_row(point):
    steps, alone = point["step"], point["loss"]
    row = {"Classes": f"{point['classes']:,}", "Step with CE, ms": milliseconds(steps["ce"])}
    for name, title in (("cpc", "CPC"), ("plain", "Plain")):
        row[f"{title} loss alone, ms"] = milliseconds(alone[name]) if name in steps else "–"
        extra = (alone[name] - alone["ce"]) / steps["ce"] if name in steps else None
        row[f"{title}, extra"] = "–" if extra is None else f"{extra:.1%}"
    return row


@matplotlib.rc_context(STYLE)
def draw_step(record, path):
    figure = Figure(figsize=(4.6, 4))  # nearly square, to be read on a phone
    ax = figure.subplots()
    titles = {"ce": "cross-entropy", "cpc": "CPC, linear time", "plain": "CPC, every pair"}
    for (name, title), marker in zip(titles.items(), "os^", strict=True):
        steps = {p["classes"]: p["step"][name] for p in record["seconds"] if name in p["step"]}
        ax.semilogx(list(steps), list(steps.values()), marker=marker, label=title)
    ax.set(xlabel="Classes", ylabel="Seconds a step", ylim=(0, None))
    ax.set_title(f"ResNet-34, {record['images']} images\n{record['hardware']}")
    ax.legend()
    with atomic_writer(path) as file:
        figure.savefig(file, format="png")


def main():
    parts = ["memory", "speed", "routes", "step"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument(
        "--images",
        type=int,
        help="a step's batch: 2 on a CPU, and 256 on a card, or 64 if it has under 20 GB",
    )
    arguments = parser.parse_args()
    device = arguments.device
    on_cpu = device.type == "cpu"
    if not (on_cpu or (device.type == "cuda" and torch.cuda.is_available())):
        parser.error(f"--device {device} is not available; use cpu, or cuda on a machine with one")
    torch.set_num_threads(1)
    keep_memory_warm()
    hardware = f"{cpu_name()}, one thread" if on_cpu else torch.cuda.get_device_name(device)
    suffix = "" if on_cpu else "-" + "-".join(re.findall("[a-z0-9]+", hardware.lower()))
    hardware += f", torch {torch.__version__}"

    for part in [arguments.only] if arguments.only else parts:
        name = f"loss-{part}{suffix}"
        if part == "step":
            n_images = arguments.images or (
                2 if on_cpu else 256 if card_bytes(device) > 20e9 else 64
            )
            points = step(device, n_images)
            record = {"version": 1, "hardware": hardware, "images": n_images, "seconds": points}
            write_text(RECORDS / f"{name}.json", json.dumps(record, indent=1) + "\n")
            draw_step(record, RESULTS / f"{name}.png")
            rows = [step_row(point) for point in points]
            setting = (
                f"ResNet-34 on {n_images} images of 224 × 224 (the paper has 256). "
                "Extra is what the loss alone takes beyond CE, as a share of the step with CE"
            )
        else:
            rows, setting = {"memory": memory, "speed": speed, "routes": routes}[part](device)
        save_table(name, rows, setting=setting, hardware=hardware)


if __name__ == "__main__":
    main()
