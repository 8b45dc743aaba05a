"""What a robustness test found, and what that means."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd

from kohlab.phrases import listed
from kohlab.rounding import value_of, with_error
from kohlab.runs.summary import Verdict
from kohlab.runs.text import Block, Bullets, Grid, as_html, as_text

__all__ = ["TABLE", "Robustness", "RobustnessSummary"]

TABLE = "robustness"

_RULED_OUT = 5.0  # in the log evidence, below the fit's: very strong (Kass and Raftery 1995)
_MOVED = 1.0  # sds of the fit, from which a shift outweighs its error
_BY_CHANCE = 3.0  # sds of the shift that leaving out sound data gives
_MOST_NAMED = 3


class RobustnessSummary(TypedDict):
    verdict: Verdict
    parameters: dict[str, dict[str, float | str | None]]
    variations: list[dict[Hashable, Any]]


@dataclass(frozen=True, repr=False)
class Robustness:
    # A row for each variation and parameter. Variation 0 is the fit itself.
    variations: pd.DataFrame
    planned: int

    @classmethod
    def restored(cls, saved: pd.DataFrame) -> Self:
        return cls(saved, saved["number"].nunique())

    @property
    def done(self) -> int:
        return int(self.variations["number"].nunique())

    @property
    def finished(self) -> bool:
        return self.done == self.planned

    @cached_property
    def counted(self) -> pd.Series:
        """The rows of other models and priors that converged, and that the data allow."""
        rows, fit = self.variations, self.variations["log_evidence"].iloc[0]
        allowed = ~(rows["log_evidence"] < fit - _RULED_OUT) & (rows["how"] != "not converged")
        return rows["group"].isin(["model", "prior"]) & allowed

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The fit's mean and sd, and the systematic error: the largest shift that is counted."""
        rows = self.variations
        table = rows[rows["number"] == 0].set_index("parameter")[["mean", "sd"]]
        others = rows[self.counted].assign(systematic=rows["shift"].abs())
        worst = others.sort_values("systematic").groupby("parameter")[["systematic", "variation"]]
        return table.join(worst.last())

    @cached_property
    def verdict(self) -> Verdict:
        table, rows = self.parameters.dropna(), self.variations
        moves = (table["systematic"] / table["sd"]).sort_values(ascending=False)
        reasons = [self._quote(str(name)) for name in moves.index[:_MOST_NAMED]]
        left_out = rows[(rows["group"] == "data") & (rows["how"] != "not converged")]
        sds = left_out["parameter"].map(self.parameters["sd"]).astype(float)
        expected = np.sqrt((left_out["sd"] ** 2 - sds**2).clip(lower=0))
        left_out = left_out.assign(move=left_out["shift"].abs() / sds)
        tense = left_out[
            (left_out["move"] > _MOVED) & (left_out["shift"].abs() > _BY_CHANCE * expected)
        ]
        tense = tense.sort_values("move", ascending=False).drop_duplicates("variation")
        for _, row in tense.head(_MOST_NAMED).iterrows():
            reasons.append(
                f"{row['parameter']} moves by {row['move']:.1f} sd {row['variation']}, more than "
                "chance explains."
            )
        ruled_out = rows[rows["group"].isin(["model", "prior"]) & ~self.counted].dropna()
        far = (
            ruled_out["shift"].abs()
            / ruled_out["parameter"].map(self.parameters["sd"]).astype(float)
        ).dropna()
        if len(far) and far.max() > max([_MOVED, *moves]):
            row = ruled_out.loc[far.idxmax()]
            gap = rows["log_evidence"].iloc[0] - row["log_evidence"]
            reasons.append(
                f"With {row['variation']}, {row['parameter']} would move by {far.max():.1f} sd, "
                f"but the data disfavour that: ln Bayes factor −{gap:.1f}."
            )
        if failed := rows.loc[rows["how"] == "not converged", "variation"].unique().tolist():
            reasons.append(f"Not converged, and so not counted: {listed(failed)}.")
        if moved := [str(name) for name in moves.index[moves > _MOVED]]:
            verb = "depends" if len(moved) == 1 else "depend"
            headline = (
                f"{listed(moved, _MOST_NAMED)} {verb} on the model or the priors, by "
                f"{'up to ' * (len(moved) > 1)}{moves.iloc[0]:.1f} sd."
            )
        elif len(tense):
            headline = "The result hangs on a part of the data that disagrees with the rest."
        else:
            most = moves.iloc[0] if len(moves) else 0.0
            headline = (
                f"No model or prior that the data allow moves a parameter by over {most:.1f} sd."
            )
        sound = not (moved or len(tense) or failed)
        return {"level": "good" if sound else "caution", "headline": headline, "reasons": reasons}

    def _quote(self, name: str) -> str:
        mean, sd, systematic, variation = self.parameters.loc[name]
        size = with_error(systematic, sd)[0]
        if self.variations.loc[self.variations["parameter"] == name, "peaks"].any():
            return f"{name} has separate peaks. Their mean moves by {size}, with {variation}."
        return f"{name} = {value_of(mean, sd)} (fit) ± {size} (systematic, from {variation})."

    def summary(self) -> RobustnessSummary:
        """Everything, in the types of JSON."""
        rows = self.variations.assign(counted=self.counted)
        return {
            "verdict": self.verdict,
            "parameters": json.loads(self.parameters.to_json(orient="index", double_precision=15)),
            "variations": rows.astype(object).where(rows.notna(), None).to_dict("records"),
        }

    def grid(self) -> Grid:
        names, rows, fit = list(self.parameters.index), [], self.variations["log_evidence"].iloc[0]
        for _, own in self.variations.groupby("number"):
            cells = {n: value_of(m, sd) for n, m, sd in own[["parameter", "mean", "sd"]].to_numpy()}
            first = own.iloc[0]
            gain = first["log_evidence"] - fit
            evidence = "" if np.isnan(gain) else f"{gain:+.1f}".replace("-", "−")
            rows.append(
                [first["variation"], *(cells.get(n, "") for n in names), evidence, first["how"]]
            )
        return Grid(["", *names, "ln Bayes factor", "how"], rows)

    def described(self) -> list[Block]:
        verdict = self.verdict
        return [self.grid(), Bullets(verdict["headline"], verdict["reasons"], verdict["level"])]

    def __repr__(self) -> str:
        return as_text(self.described())

    def _repr_html_(self) -> str:
        return as_html(self.described())
