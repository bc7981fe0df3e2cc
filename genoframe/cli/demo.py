from .console import JsonFlag, current, err
from .outcomes import OutcomeOptions
from .read_options import ReadOptions
from .recipes import RecipeOptions
from .study import OutFolder, StudyOptions
from .train import train


def demo(out: OutFolder = "demo-out", as_json: JsonFlag = False) -> None:
    """Find a signature of BCR/ABL in the leukaemia data that ship with genoframe."""
    from ..demo import CREDIT, DEMO_DATA

    if not current.get().is_quiet:
        err.print(CREDIT)
    train(
        [str(DEMO_DATA)],
        out,
        StudyOptions(target=["label"]),
        ReadOptions(),
        OutcomeOptions(),
        RecipeOptions(),
        as_json=as_json,
    )
