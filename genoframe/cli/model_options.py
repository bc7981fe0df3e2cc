"""What the commands that apply a model share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.errors import GenoframeError
from ..base.locations import file_name, first_of, local_path
from ..study.settings import METRIC_HELP
from .files import STANDARD, source

if TYPE_CHECKING:
    from ..model.model import Model

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A .gfm file, or the table of a published signature.")
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Where the true outcome is, if not under its training name.")
]
MetricsOption = Annotated[list[str] | None, typer.Option("--metric", metavar="NAME", help=METRIC_HELP)]
PrevalenceOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SHARE | CLASS=SHARE", help="The known share of the positive class or, repeated, of each class."
    ),
]


def model_in(name: str) -> "Model":
    """The model of a .gfm file, or the published signature of a table. A stream can only be the first."""
    from ..api.model import load
    from ..api.published import published
    from ..io.sniffing import is_model

    path = local_path(name)
    is_stream = name == STANDARD or (path is not None and not path.is_file())
    if is_stream or file_name(name).lower().endswith(".gfm") or is_model(first_of(name, 64)):
        return load(source(name))
    try:
        return published(name)
    except GenoframeError as error:
        raise GenoframeError(f"MODEL is not a genoframe model, nor the table of a signature. {error}") from error


def reading_for(model: "Model", target: str | None, *others: str | None) -> dict[str, Any]:
    """The keywords of `ReadOptions.read_cohorts` that help it to read samples for this model."""
    columns = [*model.outcome.columns[1:], *model.fit.coding.sample_columns, *others]
    return {
        "expected_features": model.features,
        "target": target or model.outcome.name,
        "sample_columns": columns,
        "are_hybrids": model._is_of_hybrids,
    }


def prevalence_of(values: list[str] | None) -> float | dict[str, float] | None:
    shares = {}
    for value in values or ():
        label, _, share = (part.strip() for part in value.rpartition("="))
        try:
            shares[label] = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        except ValueError:
            raise GenoframeError(f"--prevalence takes a share, such as 0.2, 20% or case=0.2, not '{value}'.") from None
    if len(shares) < len(values or ()) or ("" in shares and len(shares) > 1):
        raise GenoframeError("Give --prevalence once, or once for each class as CLASS=SHARE.")
    return shares.get("", shares or None)
