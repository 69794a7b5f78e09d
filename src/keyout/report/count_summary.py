"""What a set of counts rests on, in figures and in words."""

from dataclasses import dataclass, replace

import polars as pl

from keyout.inputs.taxa.taxonomy import BLANK
from keyout.model.bundle import ModelBundle
from keyout.options import CountOptions, RecordOptions
from keyout.pipeline.counts import Counter
from keyout.pipeline.identification import Identifications


@dataclass(frozen=True)
class CountSummary:
    """Numbers of observations.

    Attributes:
        sampled: Those that a person named to the deepest rank, in a random sample.
        wrong: Those of the sample that the model's best guess was wrong for.
        picked: The others that a person labelled.
        more_to_check: To bring the common species within `precision` of their counts.
    """

    observations: int
    sampled: int
    wrong: int
    picked: int
    precision: float
    more_to_check: int
    methods: str
    warnings: list[str]

    @classmethod
    def of(
        cls,
        counter: Counter,
        identified: Identifications,
        table: pl.DataFrame,
        counting: CountOptions,
        recording: RecordOptions,
    ) -> "CountSummary":
        survey = counter.survey
        checked = survey.sampled & (survey.truth[:, -1] != BLANK)
        sampled, labelled = int(checked.sum()), int((survey.truth != BLANK).any(axis=1).sum())
        wrong = int((survey.truth[:, -1] != survey.guesses.tips[:, 0])[checked].sum())
        warnings = list(identified.warnings)
        if identified.unreadable:
            warnings.append("What no one could look at is not counted. keyout identify lists it.")
        if not sampled and labelled < len(survey):
            warnings.append(
                "No random sample was checked, so the intervals hold only for photos like the "
                "training photos. Do a spot check in keyout label, and give its table to --labels."
            )
        if not survey.sampled.any() and 0 < labelled < len(survey):
            warnings.append(
                f"The {labelled:,} labels count for themselves only. If you drew their photos at "
                "random and did not train on them, add --random-sample."
            )
        if vague := int(survey.sampled.sum()) - sampled:
            warnings.append(
                f"{vague:,} observations of the sample have no {survey.taxonomy.ranks[-1]}. They "
                "are taken to be like the others that the model guessed the same for."
            )
        if recording.deployments and "rate" not in table.columns:
            warnings.append("There are no rates, as trap-days can't be divided by these columns.")
        summary = cls(
            len(survey),
            sampled,
            wrong,
            labelled - sampled,
            counting.precision,
            counter.estimator.more_to_check(counting.precision),
            "",
            warnings,
        )
        return replace(summary, methods=_methods(summary, identified.model, recording))

    @property
    def basis(self) -> str:
        """One sentence on what was counted."""
        others = f", and {self.picked:,} were labelled otherwise" if self.picked else ""
        sampled = f"{self.sampled:,}" if self.sampled else "none"
        return f"Of {self.observations:,} observations, {sampled} were checked at random{others}."

    @property
    def advice(self) -> str:
        """One sentence on how many more to check."""
        aim = f"within {self.precision:.0%} for each species that makes up a twentieth or more"
        if not self.more_to_check:
            return f"The counts are {aim}."
        return f"For counts {aim}, check about {self.more_to_check:,} more in a spot check."


def _methods(summary: CountSummary, model: ModelBundle, options: RecordOptions) -> str:
    assert model.taxon
    taxonomy, rank = model.taxon.taxonomy, model.taxon.taxonomy.ranks[-1]
    backbones = " and ".join(encoder.spec.backbone for encoder in model.encoders)
    sentences = [
        f"Photos were identified with Keyout {model.version}, using a classifier of "
        f"{taxonomy.species.sum():,} taxa on image features from {backbones}."
    ]
    if (accuracy := model.estimate.get("accuracy", {}).get(rank)) is not None:
        sentences.append(f"Its best guess was right for {accuracy:.1%} of held-out observations.")
    if options.clock_offset:
        by = "for each deployment" if options.offset_table else f"by {options.clock_offset}"
        sentences.append(f"The cameras' clocks were corrected {by}.")
    if options.timezone:
        sentences.append(f"Times are in {options.timezone}.")
    if options.independence:
        sentences.append(
            f"Observations of one taxon at one deployment less than {options.independence:g} "
            "minutes apart were joined, by their label or else the classifier's best guess; the "
            "intervals do not allow for errors in that joining."
        )
    sentences.append(
        f"The taxa of {summary.observations:,} observations were counted from the classifier's "
        "calibrated probabilities, adjusted to the survey's mix of species by "
        "expectation-maximisation (Saerens et al. 2002)."
    )
    if summary.sampled:
        sentences.append(
            f"A person identified a random sample of {summary.sampled:,}, for "
            f"{summary.wrong / summary.sampled:.1%} of which the best guess was wrong. As in "
            "prediction-powered inference (Angelopoulos et al. 2023), the sample was used to "
            "correct the counts, within strata of best guess and confidence and with the "
            "classifier's probabilities as a Dirichlet prior."
        )
    else:
        sentences.append(
            "No random sample was checked, so the counts assume that the classifier errs as it "
            "did on held-out training photos."
        )
    if summary.picked:
        sentences.append(f"Another {summary.picked:,} were counted as a person labelled them.")
    sentences.append("The 95% intervals are for the numbers among these observations.")
    if options.deployments:
        sentences.append("Rates are per 100 trap-days.")
    return " ".join(sentences)
