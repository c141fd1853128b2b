"""The options of every command that runs a model."""

from typing import Annotated

from typer import Option

Model = Annotated[
    str | None, Option(help="A model file, a shipped model's name or an exported folder. Default: small.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA where there is one.")]
Precision = Annotated[str, Option(help="auto, float32, float16, bfloat16, or plain for float32 with no shortcuts.")]
Calibration = Annotated[
    bool,
    Option(help="Check and correct mountings, poses and clocks while driving. Without it, all are taken as stated."),
]
